"""A task of Backlog.md: YAML front matter with an id, a title and a status, then the task's sections."""

import re

import yaml

from supervisor.operations.importing.foreign.document import text_of, texts_of
from supervisor.operations.importing.foreign.items import EPIC, Item, criteria_in, why_left_out
from supervisor.operations.importing.foreign.task_list import TaskList
from supervisor.operations.importing.rows import BadFile, Problem

_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
_CRITERIA = re.compile(r"(?ims)^##\s+Acceptance Criteria[^\n]*\n(.*?)(?=^##\s|\Z)")
_MARKER = re.compile(r"<!-- [A-Z_:]+:(?:BEGIN|END) -->[ \t]*\n?")
# The tool has written `assignee: @name`, which is no YAML, so only the keys that are needed are parsed.
_NEEDED = re.compile(r"(?m)^(?:id|title|status|priority|dependencies|parent_task_id|type):.*(?:\n[ \t-].*)*")


def read(tasks: TaskList) -> list[Item] | None:
    parts = _FRONT.fullmatch(tasks.document.text)
    if not parts or not {"id", "title", "status"} <= set(re.findall(r"(?m)^(\w+):", parts[1])):
        return None
    try:
        front = yaml.load("\n".join(_NEEDED.findall(parts[1])), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        front = None
    if not isinstance(front, dict):
        raise BadFile([Problem(1, "The front matter is not valid YAML. Put a title that holds a colon in quotes.")])
    text = _MARKER.sub("", parts[2])
    is_archived = "archive" in tasks.document.path.split("/")[-3:-1]
    why = why_left_out(text_of(front, "status")) or ("archived" if is_archived else "")
    item = Item(
        line=1,
        title=text_of(front, "title"),
        id=text_of(front, "id"),
        body=_CRITERIA.sub("", text).strip(),
        criteria=criteria_in("\n".join(_CRITERIA.findall(text))),
        after=texts_of(front.get("dependencies")),
        parent=text_of(front, "parent_task_id"),
        priority=text_of(front, "priority"),
        left_out=why or (EPIC if text_of(front, "type").casefold() == "epic" else ""),
    )
    return [item]
