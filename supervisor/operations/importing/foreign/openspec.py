"""OpenSpec's ``tasks.md``: boxes such as ``2.1 Title``, under headings such as ``2. Group``."""

import re

from supervisor.operations.importing.foreign.items import Item
from supervisor.operations.importing.foreign.numbered import numbered_items
from supervisor.operations.importing.foreign.task_list import TaskList


def read(tasks: TaskList) -> list[Item] | None:
    numbered = [box for box in tasks.boxes if re.match(r"\d+\.\d+", box.text)]
    is_grouped = any(re.match(r"\d+\. ", title) for box in numbered for title in box.headings)
    is_most = 2 * len(numbered) > sum(not box.indent for box in tasks.boxes)
    # A checklist of ours may be numbered in the same way.
    is_ours = tasks.our_fields and not tasks.document.path.endswith("tasks.md")
    return numbered_items(tasks) if is_grouped and is_most and not is_ours else None
