"""Lines of coloured text, and their width in a terminal's cells. Nothing here does I/O.

Styles are kept apart from the text until ``draw``, which first removes any escape codes from the text. So a card's
title, for example, cannot bring colours or terminal commands of its own.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Self

import click

from supervisor.foundation.text import printable
from supervisor.foundation.vocabulary import Status

# A line is a tuple of pieces of text, some of them Painted. Never pass a bare string: each letter would be a piece.
Line = tuple[str, ...]

_COLOURS: dict[str, str] = {
    Status.AWAITING: "yellow",
    Status.BLOCKED: "red",
    Status.IN_REVIEW: "magenta",
    Status.IN_PROGRESS: "cyan",
    Status.DONE: "green",
    Status.CANCELED: "dim",
    Status.BACKLOG: "dim",
    "running": "cyan",
    "succeeded": "green",
    "stopped": "yellow",
    **dict.fromkeys(("failed", "timed_out", "lost"), "red"),
}


class Painted(str):
    """Text with a style, which is a colour's name, ``bold``, ``dim`` or None."""

    style: str | None

    def __new__(cls, text: str, style: str | None) -> Self:
        painted = super().__new__(cls, text)
        painted.style = style
        return painted


def in_colour_of(state: str, text: str | None = None) -> Painted:
    """Paint ``text``, or else the state's name, in the colour of ``state``: a card's status or a run's outcome."""
    return Painted(text or state, _COLOURS.get(state))


def draw(lines: Iterable[Line], *, colour: bool) -> str:
    """Turn lines into one string that is safe to print, with or without colour codes."""
    return "\n".join("".join(_draw(piece, colour) for piece in line) for line in lines)


def _draw(piece: str, colour: bool) -> str:
    text, style = printable(piece), _style_of(piece)
    if not (colour and style and text):
        return text
    if style in ("bold", "dim"):
        return click.style(text, bold=style == "bold" or None, dim=style == "dim" or None)
    return click.style(text, fg=style)


def _style_of(piece: str) -> str | None:
    return piece.style if isinstance(piece, Painted) else None


def cells(text: str) -> int:
    """Return how many of a terminal's cells the text takes. A Chinese character or an emoji takes two."""
    # The ellipsis that shorten() adds takes one cell, so a long ASCII title needs no import either.
    return len(text) if text.removesuffix("…").isascii() else sum(width for _, width in _glyphs(text))


def shorten(text: str, width: int) -> str:
    """Cut the text to at most ``width`` cells, ending it with an ellipsis if anything was cut."""
    if cells(text) <= width:
        return text
    kept = ""
    for glyph, glyph_width in _glyphs(text):
        if (width := width - glyph_width) < 1:
            break
        kept += glyph
    return f"{kept}…"


def _glyphs(text: str) -> list[tuple[str, int]]:
    """Split text into characters as a reader sees them, such as a letter with its accent, each with its width."""
    if text.isascii():
        return [(letter, 1) for letter in text]
    import wcwidth  # slow to import, and `meerkat status` rarely needs it

    return [(glyph, wcwidth.width(glyph, control_codes="ignore")) for glyph in wcwidth.iter_graphemes(text)]


def crop(line: Line, width: int) -> Line:
    """Cut a line so that it fits on one row of ``width`` cells, keeping its styles."""
    texts = [re.sub("[\t\n]", " ", printable(piece)) for piece in line]
    rest, kept = shorten("".join(texts), width), []
    for piece, text in zip(line, texts, strict=True):
        kept.append(Painted(rest[: len(text)], _style_of(piece)))
        rest = rest[len(text) :]
    return tuple(kept)


def columns(rows: Sequence[Sequence[str]]) -> list[Line]:
    """Pad the cells of a table so that its columns line up."""
    widths = [max(map(cells, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        pieces = [piece for cell, width in zip(row, widths, strict=True) for piece in (cell, _gap(cell, width))]
        while pieces and not pieces[-1].strip():
            pieces.pop()
        lines.append(tuple(pieces))
    return lines


def _gap(cell: str, width: int) -> str:
    return " " * (width - cells(cell) + 2)


def joined(separator: str, pieces: Iterable[str]) -> Line:
    return tuple(each for piece in pieces for each in (separator, piece))[1:]
