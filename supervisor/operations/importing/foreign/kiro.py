"""Kiro's ``tasks.md``: numbered boxes that cite their requirements. A star after the box marks an optional task."""

import re
from itertools import pairwise

from supervisor.operations.importing.foreign.items import Item
from supervisor.operations.importing.foreign.numbered import TASK, numbered_items
from supervisor.operations.importing.foreign.task_list import NUMBER, TaskList


def read(tasks: TaskList) -> list[Item] | None:
    text, numbered = tasks.document.text, [box for box in tasks.boxes if TASK.match(box.text)]
    is_marked = re.search(r"[_*]Requirements?:", text) or ".kiro/" in tasks.document.path
    is_like = tasks.title.startswith("Implementation Plan") or any(box.is_starred for box in numbered)
    if not numbered or not (is_marked or (is_like and not tasks.our_fields)):
        return None
    items = numbered_items(tasks)
    # A plan may end with a graph in JSON, whose waves run one after another.
    graph = re.findall(r'"tasks"\s*:\s*\[([^\]]*)\]', text.partition('"waves"')[2])
    waves = ([item for item in items if item.id in re.findall(NUMBER, ids) and not item.left_out] for ids in graph)
    for before, wave in pairwise(filter(None, waves)):
        for item in wave:
            item.after = [*item.after, *(other.id for other in before)]
    return items
