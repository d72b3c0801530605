"""The ``issues.jsonl`` of beads: one issue a line, with typed links, and a priority from 0 to 4."""

from supervisor.foundation.vocabulary import Json
from supervisor.operations.importing.foreign.document import Document, text_of
from supervisor.operations.importing.foreign.items import EPIC, Item, criteria_in, paragraphs, why_left_out


def read(document: Document) -> list[Item] | None:
    if not any(
        {"id", "issue_type", "status"} <= issue.keys() and "number" not in issue for _, issue in document.objects
    ):
        return None
    return [_item(document, line, issue) for line, issue in document.objects]


def _item(document: Document, line: int, issue: Json) -> Item:
    def linked(kind: str) -> list[str]:
        links = (link for _, link in document.entries(issue.get("dependencies") or []))
        return [
            text_of(link, "depends_on_id", "id") for link in links if text_of(link, "type", "dependency_type") == kind
        ]

    priority, why = text_of(issue, "priority"), why_left_out(text_of(issue, "status"))
    if text_of(issue, "_type") not in ("", "issue"):
        why = "no issue"
    return Item(
        line,
        text_of(issue, "title", "key"),
        text_of(issue, "id"),
        paragraphs(text_of(issue, "description"), Design=text_of(issue, "design"), Notes=text_of(issue, "notes")),
        criteria=criteria_in(text_of(issue, "acceptance_criteria")),
        after=linked("blocks"),
        parent=next(iter(linked("parent-child")), ""),
        priority=f"P{priority}" if priority.isdecimal() else priority,
        left_out=why or (EPIC if issue.get("issue_type") == "epic" else ""),
    )
