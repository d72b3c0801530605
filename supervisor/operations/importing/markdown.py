"""Markdown: a checklist, or a heading per card. Pure."""

import re
import textwrap
from collections.abc import Sequence

from supervisor.operations.importing.front_matter import read_front_matter
from supervisor.operations.importing.markdown_fields import BOX, CARD_FIELDS, read_passage
from supervisor.operations.importing.outline import ITEM, Outline, Section, outline
from supervisor.operations.importing.rows import BadFile, Problem, Reading, Row, Values, gather, with_defaults

MAX_LINES = 20_000
_MARKERS = re.compile(r"^[-#*+.)\[\]xX\d \t\xa0]+", re.MULTILINE)
# To Markdown, `-[ ] Title` is more text of the card above it.
_CRAMPED_BOX = re.compile(r"^([-*+])(?=\[[ xX]?\] )", re.MULTILINE)
_TITLE = re.compile(rf"(?:{BOX})?(?P<title>.*)", re.DOTALL)
_RULE = re.compile(r"(?:[-*_]{3,})?\s*")
UNCLOSED = "This code fence or comment never ends, so it hides all that follows. Close it."
_AS_TEXT = "This looks like a field, and was read as text. A field is in lower case, right under its title."


def read_markdown(text: str, layout: str | None = None) -> Reading:
    """``layout`` is "checklist" or "headings". Without it, the document's shape decides."""
    lines = tidy_lines(text)
    defaults, taken = read_front_matter(lines)
    lines[:taken] = [""] * taken
    document, reading = outline(lines), Reading()
    for index in document.unclosed:
        reading.refuse(index + 1, UNCLOSED)
    read = _read_checklist if (layout or document.layout()) == "checklist" else _read_headings
    read(document, lines, defaults, reading)
    if not reading.rows and not reading.problems:
        reading.refuse(1, "There is no card in this text. Write each as `- [ ] Title`, or as `## Title`.")
    return reading


def tidy_lines(text: str) -> list[str]:
    """The lines, with the markers of lists and headings as Markdown wants them."""
    if text.count("\n") > MAX_LINES:
        raise BadFile([Problem(MAX_LINES + 1, f"A Markdown file has at most {MAX_LINES:,} lines. Split it.")])
    # Word processors put no-break spaces where Markdown wants plain ones.
    text = _MARKERS.sub(lambda markers: markers[0].replace("\xa0", " "), text)
    return _CRAMPED_BOX.sub(r"\1 ", text).split("\n")


def _read_checklist(document: Outline, lines: Sequence[str], defaults: Values, reading: Reading) -> None:
    scopes = [(-1, defaults)]
    for section in document.sections:
        scopes = [scope for scope in scopes if scope[0] < section.level]
        scopes.append((section.level, _defaults_of(section, scopes[-1][1], reading)))
        if section.level >= document.card_level and section.has_intro and not section.items:
            reading.notes.append(Problem(section.start + 1, "This section gives no card, and is left out."))
        for item in section.items:
            match = ITEM.match(lines[item.start])
            assert match
            below = _without_margin(lines[item.start + 1 : item.stop], len(match["bullet"]))
            _add_card(item.start, match, below, item.start + 1, scopes[-1][1], reading)
    reading.notes += [
        Problem(index + 1, "This is no box, nor indented under one, so it is left out.") for index in document.strays
    ]


def _read_headings(document: Outline, lines: Sequence[str], defaults: Values, reading: Reading) -> None:
    for section in document.sections:
        if section.level < document.card_level:
            defaults = _defaults_of(section, defaults, reading)
    for chapter in document.chapters():
        heading, match = chapter[0], _TITLE.match(chapter[0].title)
        assert match
        below = lines[heading.text.start : chapter[-1].text.stop]
        _add_card(heading.start, match, below, heading.text.start, defaults, reading)


def _defaults_of(section: Section, outer: Values, reading: Reading) -> Values:
    reading.notes += [Problem(section.text.start + index + 1, _AS_TEXT) for index in section.intro.doubtful]
    return with_defaults(section.intro.values, outer)


def _add_card(
    start: int, title: re.Match[str], below: Sequence[str], offset: int, defaults: Values, reading: Reading
) -> None:
    passage = read_passage(below, CARD_FIELDS)
    body = [line for index, line in enumerate(below) if index not in passage.taken]
    while body and _RULE.fullmatch(body[-1]):
        body.pop()
    status = "done" if (title["mark"] or "").strip() else ""
    values = gather([("title", title["title"]), ("body", "\n".join(body)), ("status", status)])
    reading.add(Row(start + 1, with_defaults({**passage.values, **values}, defaults)))
    if not status:
        reading.notes += [Problem(offset + index + 1, _AS_TEXT) for index in passage.doubtful]


def _without_margin(lines: Sequence[str], bullet: int) -> list[str]:
    """Lines that all stand four columns past the bullet, after an empty one, are code and stay so."""
    text = textwrap.dedent("\n".join(lines))
    is_code = lines and not lines[0].strip() and all(line.startswith(" " * (bullet + 4)) for line in lines if line)
    return (textwrap.indent(text, "    ") if is_code else text).split("\n")
