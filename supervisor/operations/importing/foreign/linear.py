"""Linear's export as CSV."""

import re
from collections.abc import Collection

from supervisor.operations.importing.foreign.document import Document, Record
from supervisor.operations.importing.foreign.items import Item, why_left_out


def read(document: Document) -> list[Item] | None:
    rows = document.table(_fits)
    return None if rows is None else list(map(_item, rows))


def _fits(labels: Collection[str]) -> bool:
    return {"id", "title", "team"} <= {*labels} and not {"cycle number", "canceled", "parent issue"}.isdisjoint(labels)


def _item(row: Record) -> Item:
    # Each of these columns holds the date on which it happened.
    ended = next((label for label in ("completed", "canceled", "archived") if row.text(label)), "")
    return Item(
        row.line,
        _unescaped(row.text("title")),
        row.text("id"),
        _unescaped(row.text("description")),
        after=re.findall(r"\w+-\d+", row.text("blocked by")),
        parent=row.text("parent issue"),
        priority="" if row.text("priority").casefold() == "no priority" else row.text("priority"),
        left_out=why_left_out(row.text("status")) or why_left_out(ended),
    )


def _unescaped(text: str) -> str:
    """Linear puts an apostrophe before a text that a spreadsheet could take for a formula."""
    return re.sub(r"\A'(?=[-+=@>])", "", text)
