"""A Trello board, exported as JSON or as CSV. A card's list is its status, and its checklists join its body."""

from collections import defaultdict
from collections.abc import Iterable

from supervisor.operations.importing.foreign.document import Document, text_of
from supervisor.operations.importing.foreign.items import (
    FINISHED,
    PRIORITY_WORDS,
    Item,
    paragraphs,
    why_column_is_left_out,
)
from supervisor.operations.importing.rows import plain, quoted


def read_json(document: Document) -> list[Item] | None:
    board = document.only_object
    if not {"cards", "lists"} <= board.keys():
        return None
    lists = {text_of(each, "id"): each for _, each in document.entries(board["lists"])}
    steps, criteria = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for _, checklist in document.entries(board.get("checklists") or []):
        for _, check in document.entries(checklist.get("checkItems") or []):
            owner, name = text_of(checklist, "idCard"), text_of(check, "name")
            if "criteria" in plain(text_of(checklist, "name")):
                criteria[owner].append(name)
            else:
                steps[owner].append(f"- [{'x' if check.get('state') == 'complete' else ' '}] {name}")
    items = []
    for line, card in document.entries(board["cards"]):
        key, column = text_of(card, "id"), lists.get(text_of(card, "idList"), {})
        is_archived = bool(card.get("closed") or column.get("closed"))
        why = _why_left_out(text_of(column, "name"), is_archived, bool(card.get("dueComplete")))
        if not why:
            document.note(1, _as_open(text_of(column, "name")))
        items.append(
            Item(
                line,
                text_of(card, "name"),
                text_of(card, "shortLink", "id"),
                paragraphs(text_of(card, "desc"), Checklist="\n".join(steps[key])),
                criteria=criteria[key],
                priority=_priority(text_of(label, "name") for _, label in document.entries(card.get("labels") or [])),
                left_out=why or ("template" if card.get("isTemplate") else ""),
            )
        )
    return items


def read_csv(document: Document) -> list[Item] | None:
    if (rows := document.table(lambda labels: {"card name", "list name"} <= {*labels})) is None:
        return None
    for column in {row.text("list name") for row in rows}:
        if not why_column_is_left_out(column):
            document.note(1, _as_open(column))
    return [
        Item(
            row.line,
            row.text("card name"),
            row.text("card id"),
            row.text("card description"),
            priority=_priority(label.partition("(")[0] for label in row.text("labels").split(",")),
            left_out=_why_left_out(
                row.text("list name"),
                "true" in map(plain, row.all("archived", "list archived")),
                plain(row.text("due complete")) == "true",
            ),
        )
        for row in rows
    ]


def _why_left_out(column: str, is_archived: bool, is_complete: bool) -> str:
    return "archived" if is_archived else FINISHED if is_complete else why_column_is_left_out(column)


def _as_open(column: str) -> str:
    """A list may mean "done" in words that we do not know."""
    return f"The list {quoted(column)} is read as open work. If it is not, archive it and export the board again."


def _priority(labels: Iterable[str]) -> str:
    words = (plain(label).replace("priority", "").strip() for label in labels)
    return next((word for word in words if word in PRIORITY_WORDS), "")
