"""Tasks that are numbered 1, 1.1 and 1.2, as Kiro and OpenSpec write them. The number, not the margin, nests them."""

import re

from supervisor.operations.importing.foreign.items import EPIC, Item, paragraphs
from supervisor.operations.importing.foreign.task_list import NUMBER, TaskList, stated_dependencies

TASK = re.compile(rf"[~*]*({NUMBER})\.?\**\s")


def numbered_items(tasks: TaskList) -> list[Item]:
    found = {box.line: match[1] for box in tasks.boxes if (match := TASK.match(box.text))}
    entries = tasks.take(lambda entry: entry.line in found)
    items, parents = list[Item](), dict[str, Item]()
    for entry in entries:
        key = found[entry.line]
        items.append(item := entry.item(entry.text, key))
        item.parent, item.after = key.rpartition(".")[0], stated_dependencies(f"{entry.text}\n{entry.details}", NUMBER)
        if parent := parents.get(item.parent):
            item.body = paragraphs(entry.details, f"Part of: {parent.title}\n{parent.body}")
        if not item.left_out and (entry.is_starred or (parent and parent.left_out == "optional")):
            item.left_out = "optional"
        steps = [other for other in entries if found[other.line].rpartition(".")[0] == key]
        # A task whose steps only test it, or may all be skipped, is itself the work.
        is_the_work = all(step.is_starred or (entry.details and re.search(r"(?i)\btest", step.text)) for step in steps)
        if not item.left_out and not is_the_work:
            item.left_out = EPIC
        if parent and not parent.left_out:
            item.after = [*item.after, parent.id]
        parents[key] = item
    return items
