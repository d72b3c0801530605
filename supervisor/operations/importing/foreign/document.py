"""A plan's text, seen as JSON or as a table, for the adapters to try their shapes on."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from supervisor.foundation.vocabulary import Json
from supervisor.operations.importing.objects import json_values
from supervisor.operations.importing.rows import BadFile, Problem, Reading, plain
from supervisor.operations.importing.table import HEADER_WITHIN, SEPARATORS, records, too_many_cells

_TITLE = re.compile(r'"(?:title|name)"\s*:\s*("(?:[^"\\]|\\.)*")')


@dataclass(frozen=True)
class Record:
    """A row of a table. An export repeats a column for each of its values."""

    line: int
    cells: list[tuple[str, str]]

    def all(self, *labels: str) -> list[str]:
        return [cell.strip() for label, cell in self.cells if label in labels and cell.strip()]

    def text(self, *labels: str) -> str:
        return next((cell for label in labels for cell in self.all(label)), "")


@dataclass
class Document:
    text: str
    path: str
    reading: Reading  # where an adapter leaves its notes and its problems

    def note(self, line: int, message: str) -> None:
        self.reading.notes.append(Problem(line, message))

    @cached_property
    def objects(self) -> list[tuple[int, Json]]:
        """The objects at the top of a JSON text, each with its line."""
        found = []
        for line, value in json_values(self.text, self.reading):
            if isinstance(value, dict):
                found.append((line, value))
            else:
                self.reading.refuse(line, "This is no JSON object. Remove it, or export the plan again.")
        return found

    @property
    def only_object(self) -> Json:
        return self.objects[0][1] if len(self.objects) == 1 else {}

    def entries(self, value: object) -> list[tuple[int, Json]]:
        """The objects of a nested list, each with the line of its title."""
        if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
            raise BadFile([Problem(1, "A list in this plan holds something other than objects. Export it again.")])
        return [(self._title_lines.get(text_of(each, "title", "name"), 1), each) for each in value]

    @cached_property
    def _title_lines(self) -> dict[str, int]:
        lines: dict[str, int] = {}
        for number, line in enumerate(self.text.split("\n"), 1):
            for title in _TITLE.findall(line):
                with suppress(ValueError):
                    lines.setdefault(json.loads(title).strip(), number)
        return lines

    def table(self, fits: Callable[[Collection[str]], bool]) -> list[Record] | None:
        """The rows under the first header whose labels fit, or None if there is no such header."""
        for separator in SEPARATORS:
            first = []
            with suppress(BadFile):
                for each in islice(records(self.text, separator), HEADER_WITHIN):
                    first.append(each)
            for line, cells in first:
                if fits(labels := list(map(plain, cells))):
                    return self._rows(separator, line, labels)
        return None

    def _rows(self, separator: str, header: int, labels: list[str]) -> list[Record]:
        rows = []
        for line, cells in records(self.text, separator):
            if line < header:
                self.note(line, "This is above the header, and is ignored.")
            elif any(map(str.strip, cells[len(labels) :])):
                self.reading.refuse(line, too_many_cells(separator))
            elif list(map(plain, cells)) != labels and any(map(plain, cells)):
                rows.append(Record(line, list(zip(labels, cells, strict=False))))
        return rows


def texts_of(value: object) -> list[str]:
    """A value that may be one text or a list of them, as a list."""
    values = value if isinstance(value, list) else [value]
    return [text for each in values if each is not None and (text := str(each).strip())]


def text_of(entry: Json, *keys: str) -> str:
    """The text under the first of the keys that has one."""
    return next((text for key in keys if (text := "\n".join(texts_of(entry.get(key))))), "")
