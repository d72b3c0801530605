"""Rows of a diff, arranged so that one piece of HTML can be read in one column or side by side. Pure."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from supervisor.web import colours
from supervisor.web.diffs import NOTE, Row
from supervisor.workspace.patch import LineKind


class Cell(NamedTuple):
    row: Row
    html: Markup
    is_twin: bool = False  # an unchanged line, once more for the left side


def blocks(path: str, rows: Sequence[Row]) -> Iterator[list[Cell]]:
    """A block is a note, or lines whose two sides start level."""
    for is_note, group in groupby(rows, lambda row: row.kind == NOTE):
        if is_note:
            yield from ([Cell(row, Markup.escape(row.text))] for row in group)
        else:
            yield from _of_hunk(path, list(group))


def _of_hunk(path: str, rows: Sequence[Row]) -> Iterator[list[Cell]]:
    classes: dict[Row, str] = {}
    for other_side in (LineKind.REMOVED, LineKind.ADDED):
        side = [row for row in rows if row.kind != other_side]
        if not classes.keys() >= set(side):
            classes |= zip(side, colours.colour_classes(path, [row.text[1:] for row in side]), strict=True)
    for is_same, group in groupby(rows, lambda row: row.kind == LineKind.SAME):
        run, changed = list(group), dict[Row, list[colours.Span]]()
        removed, added = ([row for row in run if row.kind == kind] for kind in (LineKind.REMOVED, LineKind.ADDED))
        for old, new in zip(removed, added, strict=False):
            changed[old], changed[new] = colours.changed_words(old.text[1:], new.text[1:])
        cells = [
            Cell(row, row.text[0] + colours.as_html(row.text[1:], classes[row], changed.get(row, ()))) for row in run
        ]
        yield [each for cell in cells for each in (cell._replace(is_twin=True), cell)] if is_same else cells
