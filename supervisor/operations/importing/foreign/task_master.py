"""Task Master's ``tasks.json``: a list of tasks, or one such list for each tag. Subtasks stay within their card."""

from supervisor.foundation.vocabulary import Json
from supervisor.operations.importing.foreign.document import Document, text_of, texts_of
from supervisor.operations.importing.foreign.items import Item, paragraphs, why_left_out
from supervisor.operations.importing.foreign.task_list import ONLY_OURS


def read(document: Document) -> list[Item] | None:
    top = document.only_object
    tags = {"": top} if "tasks" in top else top
    lists = {tag: each["tasks"] for tag, each in tags.items() if isinstance(each, dict) and "tasks" in each}
    tasks = [task for each in lists.values() if isinstance(each, list) for task in each if isinstance(task, dict)]
    marks = ({"testStrategy"}, {"subtasks", "dependencies"}, {"details", "description", "dependencies"})
    if not any(mark <= task.keys() for task in tasks for mark in marks) and not (tasks and "master" in lists):
        return None
    if "tasks" in top and any(name in task for task in tasks for name in ONLY_OURS):
        return None
    if any("verify" in task for task in tasks):
        document.note(1, "Another tool's plan sets no checks. To read `verify` as one, give --format json.")
    # Each tag counts its tasks from 1.
    return [
        _item(document, line, task, f"{tag}/" if len(lists) > 1 else "")
        for tag, each in lists.items()
        for line, task in document.entries(each)
    ]


def _item(document: Document, line: int, task: Json, tag: str) -> Item:
    steps = [
        f"- [{'x' if why_left_out(text_of(step, 'status')) else ' '}] "
        + paragraphs(*(text_of(step, key) for key in ("title", "description", "details")))
        .replace("\n\n", "\n")
        .replace("\n", "\n  ")
        for _, step in document.entries(task.get("subtasks") or [])
    ]
    texts = text_of(task, "description"), text_of(task, "details")
    return Item(
        line,
        text_of(task, "title"),
        tag + text_of(task, "id"),
        paragraphs(*texts, Test_strategy=text_of(task, "testStrategy"), Subtasks="\n".join(steps)),
        criteria=texts_of(task.get("acceptanceCriteria")),
        after=[tag + other.partition(".")[0] for other in texts_of(task.get("dependencies"))],
        priority=text_of(task, "priority"),
        left_out=why_left_out(text_of(task, "status")),
    )
