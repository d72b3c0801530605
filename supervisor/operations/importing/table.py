"""CSV and TSV, as spreadsheets save them. Pure."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from supervisor.operations.importing.rows import (
    LIST_FIELDS,
    BadFile,
    Problem,
    Reading,
    Row,
    field_names,
    gather,
    quoted,
)

SEPARATORS = ",;\t|"
HEADER_WITHIN = 20  # rows
MAX_COLUMNS = 20_000  # Excel may pad a row to its 16,384
_RULE = re.compile(r"[ :-]*")  # a cell of the line under a Markdown table's header


class _BrokenRow(BadFile):
    """Nothing after it can be read, but the rows before it can still be checked."""


class Header(NamedTuple):
    line: int
    separator: str
    labels: list[str]
    known: int


def find_header(text: str) -> Header | None:
    """Of the first rows that have a title column, the one that names the most fields."""
    declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    found = []
    for separator in declared[1] if declared else SEPARATORS:
        with suppress(_BrokenRow):
            for line, cells in islice(records(text, separator), HEADER_WITHIN):
                if "title" in (names := field_names(cells)):
                    found.append(Header(line, separator, cells, len(set(names) - {None})))
    return max(found, key=lambda header: (header.known, -header.line, len(header.labels)), default=None)


def read_table(text: str) -> Reading:
    header, reading = find_header(text), Reading()
    if header is None:
        found, remedy = quoted(text.strip().partition("\n")[0]), "Begin with a header, such as: title,body,priority"
        raise BadFile([Problem(1, f"No row names a title column. The first is {found}. {remedy}")])
    names = reading.fields_for(header.line, header.labels)
    width = max(place for place, label in enumerate(header.labels, 1) if label.strip())
    try:
        for line, cells in records(text, header.separator):
            if line < header.line:
                reading.notes.append(Problem(line, "This is above the header, and is ignored."))
            elif any(map(str.strip, cells[width:])):
                reading.refuse(line, too_many_cells(header.separator))
            elif cells[:width] != header.labels[:width] and not all(map(_RULE.fullmatch, cells)):
                pairs = zip(names, cells, strict=False)
                reading.add(Row(line, gather((name, part) for name, cell in pairs for part in _parts(name, cell))))
    except _BrokenRow as error:
        reading.problems += error.problems
    return reading


def too_many_cells(separator: str) -> str:
    remedy = f"Put a cell that holds {separator!r} in double quotes, or name the column."
    return f"This row has more cells than the header. {remedy}"


def _parts(name: str | None, cell: str) -> list[str]:
    return cell.split("\n") if name in LIST_FIELDS else [cell]


def records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, with the line on which it begins."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    # Without strict, one quote that is never closed would swallow every row after it.
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise _BrokenRow([Problem(line, f"A row has at most {MAX_COLUMNS:,} cells. Check the file.")])
            if any(map(str.strip, cells)) and not re.match(r"sep=.?$", cells[0], re.IGNORECASE):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        remedy = 'End the cell with its closing quote, and write a quote inside it as "".'
        raise _BrokenRow([Problem(line, f"A quoted cell does not end where it should. {remedy}")]) from None
