"""Which tool wrote a plan. An adapter answers None to a shape that is not its own, and the first to answer wins."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from supervisor.operations.importing.foreign import (
    backlog,
    beads,
    jira,
    kiro,
    linear,
    openspec,
    ralph,
    spec_kit,
    task_master,
    todo,
    trello,
)
from supervisor.operations.importing.foreign.converting import add_items
from supervisor.operations.importing.foreign.document import Document
from supervisor.operations.importing.foreign.items import Item
from supervisor.operations.importing.foreign.task_list import TaskList
from supervisor.operations.importing.rows import BadFile, Problem, Reading, unix_lines

T = TypeVar("T")

BACKLOG = "Backlog.md"
_JSON = {"Task Master": task_master.read, "Ralph": ralph.read, "Trello": trello.read_json, "beads": beads.read}
_TABLES = {"Jira": jira.read, "Linear": linear.read, "Trello": trello.read_csv}
_MARKDOWN = {
    BACKLOG: backlog.read,
    "spec-kit": spec_kit.read,
    "Kiro": kiro.read,
    "OpenSpec": openspec.read,
    "TODO.md": todo.read,
}


def read_foreign(text: str, syntax: str, path: str) -> Reading | None:
    """Read another tool's plan, or return None if no adapter knows the shape."""
    document = Document(text, path, Reading())
    found = _first(_JSON if syntax == "json" else _TABLES, document)
    texts = {}
    if not found and syntax == "markdown":
        tasks = TaskList(document)
        found, texts = _first({BACKLOG: backlog.read} if tasks.is_ours else _MARKDOWN, tasks), {"": text}
    if found and not found[1]:
        document.note(1, f"This plan from {found[0]} holds no item. Check that it is the right file.")
    return add_items(document.reading, *found, path, texts) if found else None


def read_folder(files: Iterable[tuple[str, str]], path: str) -> Reading:
    """Read a folder of Backlog.md tasks, from the name and the text of each file."""
    reading, items = Reading(), list[Item]()
    texts = {name: unix_lines(text).lstrip("\ufeff") for name, text in files}
    for name, text in texts.items():
        try:
            found = backlog.read(TaskList(Document(text, f"{path}/{name}", reading)))
        except BadFile as error:
            reading.problems += [Problem(each.line, f"{name}: {each.message}") for each in error.problems]
            continue
        if found is None:
            reading.notes.append(Problem(1, f"{name} is no task of Backlog.md, and is left out."))
        items += [replace(item, file=name) for item in found or ()]
    if not items and not reading.problems:
        remedy = "Name a folder such as backlog/tasks, or one file."
        reading.refuse(1, f"Of the {len(texts)} Markdown files in {path}, none is a task of Backlog.md. {remedy}")
    return add_items(reading, BACKLOG, items, path, texts)


def _first(adapters: Mapping[str, Callable[[T], list[Item] | None]], plan: T) -> tuple[str, list[Item]] | None:
    return next(((tool, items) for tool, read in adapters.items() if (items := read(plan)) is not None), None)
