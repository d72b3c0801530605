"""Jira's export as CSV."""

from collections import defaultdict
from collections.abc import Collection

from supervisor.operations.importing.foreign.document import Document, Record
from supervisor.operations.importing.foreign.items import EPIC, FINISHED, Item, criteria_in, why_left_out
from supervisor.operations.importing.rows import BadFile, Problem, field_names

_KEY = ("issue key", "work item key", "key")
_TYPE = ("issue type", "work type")


def read(document: Document) -> list[Item] | None:
    if (rows := document.table(_fits)) is None:
        return None
    if rows and not any(row.text("summary") for row in rows):
        raise BadFile([Problem(1, "This export from Jira has no summaries. Export it again with the column Summary.")])
    # A link or a parent may be given by its number in place of its key.
    keys = {row.text("issue id").removesuffix(".0"): row.text(*_KEY) for row in rows if row.text("issue id")}

    def keys_in(row: Record, *labels: str) -> list[str]:
        names = (name.strip() for cell in row.all(*labels) for name in cell.replace(";", ",").split(","))
        return [keys.get(name.removesuffix(".0"), name) for name in names]

    blockers = defaultdict(list)
    for row in rows:
        for blocked in keys_in(row, "outward issue link blocks"):
            blockers[blocked].append(row.text(*_KEY))
    return [
        Item(
            row.line,
            row.text("summary"),
            row.text(*_KEY),
            row.text("description"),
            criteria=criteria_in(row.text("custom field acceptance criteria", "acceptance criteria")),
            after=[*blockers[row.text(*_KEY)], *keys_in(row, "inward issue link blocks")],
            parent=next(iter(keys_in(row, "parent", "parent id", "parent key", "custom field epic link")), ""),
            priority=row.text("priority"),
            left_out=_why_left_out(row),
        )
        for row in rows
    ]


def _fits(labels: Collection[str]) -> bool:
    has_key = any(key in labels for key in _KEY[:2]) or ("key" in labels and any(kind in labels for kind in _TYPE))
    return has_key and ("summary" in labels or "title" not in field_names(list(labels)))


def _why_left_out(row: Record) -> str:
    """Each site names its own statuses, but a resolution or the category "Done" ends an issue in all of them."""
    resolution = row.text("resolution")
    why = why_left_out(resolution) or why_left_out(row.text("status")) or why_left_out(row.text("status category"))
    if not why and resolution.casefold() not in ("", "unresolved"):
        return FINISHED
    return why or (EPIC if row.text(*_TYPE).casefold() == "epic" else "")
