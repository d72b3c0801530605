"""Signs that a file which can be read in a format of ours was not meant that way. Pure."""

import re
from collections.abc import Sequence

from supervisor.operations.importing.foreign.document import Document
from supervisor.operations.importing.foreign.items import why_left_out
from supervisor.operations.importing.rows import BadFile, Problem, Reading, Row, field_names, plain, quoted

_SECTION = re.compile(
    r"(?:\d+ )*(?:overview|introduction|summary|description|background|context|(?:non )?goals?|motivation|scope|why"
    r"|what changes|impact|requirements|user stories|acceptance criteria|tasks|steps|notes|risks|references"
    r"|open questions|implementation (?:plan|notes)|installation|usage|license|contributing)"
)
_LISTS = ("tasks", "cards", "issues", "items", "stories", "features", "phases", "epics", "milestones")
_NUMBERED = re.compile(r"[\s#*+-]*(?:\[.?\]\s*)?\**(?:(?:step|phase|task) \d|T\d{3}|\d+(?:[.):]\s|\.\d+\.?\s))", re.I)


def refuse_nested_plan(text: str) -> None:
    """One object that holds a list of others would become a single card, named after the whole plan."""
    top = Document(text, "", Reading()).only_object
    lists = [key for key, value in top.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    is_wrapper = len(top) == 1 and bool(lists) and lists[0] in _LISTS[:4]
    has_title = "title" in field_names(list(top))
    holds_cards = any(key in _LISTS or not (has_title and {"title", "task"} & set(map(plain, top))) for key in lists)
    is_nested = holds_cards or (not has_title and any(isinstance(value, dict) for value in top.values()))
    if is_nested and not is_wrapper and "number" not in top:
        found = ", ".join(map(quoted, list(top)[:10]))
        remedy = 'Write the cards as an array, such as [{"title": "Fix the login"}].'
        raise BadFile([Problem(1, f"This is no plan that Meerkat knows: an object with the keys {found}. {remedy}")])


def refuse_document(text: str, rows: Sequence[Row]) -> None:
    """The sections of a document, such as "Overview" and "Notes", are no cards."""
    lines = text.split("\n")
    headings = [row for row in rows if lines[row.line - 1].lstrip().startswith("#")]
    sections = [row for row in headings if _SECTION.fullmatch(plain(row.text("title")))]
    has_fields = any(row.values.keys() - {"title", "body", "status"} for row in rows)
    if len(sections) > 1 and 2 * len(sections) >= len(rows) and not has_fields:
        found = ", ".join(quoted(row.text("title")) for row in sections[:10])
        remedy = "Write each card as `- [ ] Title`, or give --format headings to make a card of each section."
        message = f"This is no plan that Meerkat knows: a document with the sections {found}. {remedy}"
        raise BadFile([Problem(sections[0].line, message)])


def open_by_mistake(rows: Sequence[Row]) -> list[Problem]:
    """A note for each row whose status sounds final, but is not one that skips it."""
    return [
        Problem(row.line, f"The status {quoted(row.text('status'))} does not skip a row. Write 'done' to skip it.")
        for row in rows
        if why_left_out(row.text("status")) and not row.is_ticked
    ]


def wants_order(text: str, rows: Sequence[Row]) -> bool:
    """Whether the cards are numbered, and yet would all start at once."""
    lines, cards = text.split("\n"), [row for row in rows if not row.is_ticked]
    is_numbered = all(_NUMBERED.match(row.text("title")) or _NUMBERED.match(lines[row.line - 1]) for row in cards)
    return len(cards) > 1 and is_numbered and not any("after" in row.values for row in cards)
