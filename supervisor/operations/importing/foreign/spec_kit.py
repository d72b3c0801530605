"""spec-kit's ``tasks.md``: boxes such as ``T004 [P] [US1] Title``, in the order in which they are to be done."""

import re
from itertools import groupby

from supervisor.operations.importing.foreign.items import Item
from supervisor.operations.importing.foreign.task_list import TaskList, stated_dependencies

_ID = r"T\d{3,4}[a-zA-Z]?"
_TASK = re.compile(rf"[~*\[]*(?P<id>{_ID}(?:[.-]\w+)?)\b[*\]:.]*\s*(?P<tags>(?:\[[^\]]*\](?!\()\s*)*)(?P<title>.*)")


def read(tasks: TaskList) -> list[Item] | None:
    found = {box.line: match for box in tasks.boxes if (match := _TASK.fullmatch(box.text))}
    is_marked = tasks.title.startswith("Tasks:") or any(re.search(r"\[(P|US\d+)\]", m["tags"]) for m in found.values())
    has_phases = any("Phase" in title for _, title in tasks.headings.values()) and not tasks.our_fields
    if not found or not (is_marked or has_phases):
        return None
    entries = tasks.take(lambda entry: entry.line in found)
    places = {found[entry.line]["id"]: entry.line for entry in entries}
    items, before = list[Item](), list[str]()
    # Neighbours that are marked [P] make one step. Any other task is a step by itself.
    for _, step in groupby(entries, lambda each: each.headings if "[P]" in found[each.line]["tags"] else each.line):
        leaders = []
        for entry in step:
            key, tags, title = found[entry.line].groups()
            items.append(item := entry.item(" ".join([key, *tags.replace("[P]", "").split(), title]), key))
            stated = stated_dependencies(f"{title}\n{entry.details}", _ID)
            item.after = [*before, *stated]
            # The next step cannot wait for a task that waits for a later one.
            if not item.left_out and all(places.get(other, 0) < entry.line for other in stated):
                leaders.append(key)
        before = leaders or before
    return items
