"""A patch as a page shows it: by file, with line numbers, and only so much at once.

The patch stays in a ``Spool``. Only each file's header and counts are kept, and its lines are read when they are shown.
"""

import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from supervisor.foundation.text import printable
from supervisor.workspace.git import LINK_MODE, SUBMODULE_MODE
from supervisor.workspace.patch import FileChange, LineKind, Status, parse_patch
from supervisor.workspace.repository import DiffSize

MAX_BYTES = 16 * 1024 * 1024
BYTES_IN_MEMORY = 256 * 1024
MAX_FILES = 300
LINES_AT_ONCE = 1000
CHARACTERS_AT_ONCE = 250_000
FIRST_LINES = 80  # come with the page, and the rest right after it
OPEN_LINES = 6000  # on the whole page, until the reader asks for more
LARGE_FILE_LINES = 500
LONGEST_LINE = 20_000
READ_OF_A_LINE = 512 * 1024  # far more than is shown, since half a secret would not be masked
CONTEXT_LINES = 20  # at each end of a gap, for one click
TOP_BYTES = 300  # where a file says that it is generated
NOTE = "note"
_HUNK_HEADER = re.compile(rb"@@ -(\d+)(,0)?\S* \+(\d+)(,0)?\S* @@")
_GENERATED_NAME = re.compile(
    r"(\.lock|\.lockb|[-.]lock\.(json|yaml|hcl)|(^|/)go\.sum|-shrinkwrap\.json|\.min\.(js|css)|\.(js|css)\.map|_pb2\.py)$"
)
_GENERATED_TEXT = re.compile(r"@generated\b|generated\b.*\bDO NOT EDIT")


class Gap(NamedTuple):
    """Unchanged lines that the patch leaves out, by their new numbers."""

    first: int
    last: int  # 0 for the end of the file
    first_old: int


class Row(NamedTuple):
    kind: str  # a LineKind, or NOTE
    old: int | None
    new: int | None
    text: str
    gap: Gap | None = None


class Spool:
    """The first MAX_BYTES of a patch, in a temporary file unless they are few. ``hide`` masks the secrets in a text."""

    def __init__(self, hide: Callable[[str], str]) -> None:
        self.size, self._hide = 0, hide
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115 - a request may outlast the cache's entry
        weakref.finalize(self, self._file.close)

    def write(self, chunk: bytes) -> None:
        self.size += self._file.write(chunk[: MAX_BYTES - self.size])

    def lines(self, offset: int = 0) -> Iterator[tuple[bytes, int]]:
        """The front of each line, with the size of the whole line."""
        self._file.seek(offset)
        while line := self._file.readline(READ_OF_A_LINE):
            rest, size = line, len(line)
            while len(rest) == READ_OF_A_LINE and not rest.endswith(b"\n"):
                size += len(rest := self._file.readline(READ_OF_A_LINE))
            yield line, size

    def text(self, raw: bytes) -> str:
        return self._hide(raw.decode(errors="replace"))


@dataclass
class _Part:
    """What is noted of the text from one ``diff --git`` to the next."""

    offset: int  # of its first hunk
    header: bytes = b""
    signs: Counter[bytes] = field(default_factory=Counter)  # how many lines of its hunks begin with each byte
    top: bytes = b""  # of the hunk that begins at the first line
    context: int = 0  # the unchanged lines at its end

    @property
    def may_go_on(self) -> bool:
        """Whether the last hunk ends with all the context that git gives."""
        return self.context >= 3


@dataclass(frozen=True)
class File:
    source: FileChange  # without its hunks
    spool: Spool
    parts: tuple[_Part, ...]
    is_open: bool = False
    is_first: bool = False  # its lines come with the page

    @property
    def added(self) -> int:
        return sum(part.signs[b"+"] for part in self.parts)

    @property
    def removed(self) -> int:
        return sum(part.signs[b"-"] for part in self.parts)

    @property
    def length(self) -> int:
        """In rows."""
        return sum(part.signs.total() + part.may_go_on for part in self.parts)

    @property
    def is_generated(self) -> bool:
        top = self.parts[-1].top.decode(errors="replace")
        return bool(_GENERATED_NAME.search(self.source.path) or _GENERATED_TEXT.search(top))

    @property
    def path(self) -> str:
        is_moved = self.source.status in (Status.RENAMED, Status.COPIED)
        return f"{self.source.old_path} → {self.source.new_path}" if is_moved else self.source.path

    @property
    def change(self) -> str | None:
        return None if self.source.status == Status.MODIFIED else self.source.status

    @property
    def mode(self) -> str | None:
        old, new = self.source.old_mode, self.source.new_mode
        if not self.source.is_mode_changed:
            kinds = {LINK_MODE: "link", SUBMODULE_MODE: "submodule"} | ({} if old else {"100755": "executable"})
            return kinds.get(new or old or "")
        if LINK_MODE in (old, new):
            return "now a link" if new == LINK_MODE else "no longer a link"
        return f"mode {str(old)[-3:]} → {str(new)[-3:]}"

    def lines(self, start: int) -> list[Row]:
        """As many rows from ``start`` on as are shown at once."""
        rows, characters = list[Row](), 0
        every_row = (each for part in self.parts for each in _rows(self.spool, part))
        for row, line, size in islice(every_row, start, start + LINES_AT_ONCE):
            unread = max(0, size - len(line) - 1)
            text = " " if line == b"\n" else self.spool.text(line.removesuffix(b"\n"))  # see diff.suppressBlankEmpty
            rows.append(row._replace(text=_for_display(text, unread)))
            if (characters := characters + len(rows[-1].text)) >= CHARACTERS_AT_ONCE:
                break
        return rows


@dataclass(frozen=True)
class Diff:
    files: list[File]
    is_cut: bool
    size: DiffSize | None = None  # of all of it, cut or not


def parse(spool: Spool) -> Diff:
    found = _joined(spool, _parts(spool))
    files, opened, characters = [], 0, 0
    for file in found[:MAX_FILES]:
        is_open = file.length <= min(OPEN_LINES - opened, LARGE_FILE_LINES) and not file.is_generated
        is_first = is_open and opened < FIRST_LINES and characters < CHARACTERS_AT_ONCE
        files.append(replace(file, is_open=is_open, is_first=is_first))
        opened += file.length if is_open else 0
        characters += sum(len(row.text) for row in file.lines(0)) if is_first else 0
    return Diff(files, is_cut=len(found) > MAX_FILES or spool.size >= MAX_BYTES)


def rows_of_gap(text: str, gap: Gap) -> list[Row]:
    """The lines of ``text`` at the gap's ends, and a smaller gap for any between them."""
    lines = text.removesuffix("\n").split("\n")
    numbers, shift = range(gap.first, min(gap.last or len(lines), len(lines)) + 1), gap.first_old - gap.first
    rest = numbers[CONTEXT_LINES : -CONTEXT_LINES if gap.last else None]
    rows = [
        Row(LineKind.SAME, number + shift, number, _for_display(f" {lines[number - 1]}"))
        for number in numbers
        if number not in rest
    ]
    if rest:
        rows.insert(CONTEXT_LINES, Row(NOTE, None, None, "", Gap(rest[0], gap.last and rest[-1], rest[0] + shift)))
    return rows


def _parts(spool: Spool) -> list[_Part]:
    parts, offset, is_at_top = list[_Part](), 0, False
    for line, size in spool.lines():
        offset += size
        if line.startswith(b"diff --git "):
            if len(parts) > 2 * MAX_FILES:
                break
            parts.append(part := _Part(offset))
        if (sign := line[:1]) == b"@":
            if not (numbers := _HUNK_HEADER.match(line)):
                break  # the patch was cut off here
            is_at_top = numbers[3] == b"1"
        elif not part.signs:
            part.header, part.offset = part.header + line, offset
            continue
        elif is_at_top:
            part.top += line[: TOP_BYTES - len(part.top)]
            is_at_top = len(part.top) < TOP_BYTES
        part.signs[sign] += 1
        part.context = part.context + 1 if sign == b" " else 0
    return parts


def _joined(spool: Spool, parts: Iterable[_Part]) -> list[File]:
    """Git writes a file that becomes a link, or the reverse, as one that is deleted and one that is added."""
    files: list[File] = []
    for part in parts:
        (change,) = parse_patch(spool.text(part.header)).files
        old = files[-1].source if files else None
        if old and (old.status, change.status) == (Status.DELETED, Status.ADDED) and old.path == change.path:
            both = replace(change, old_path=old.path, old_mode=old.old_mode, status=Status.MODIFIED)
            files[-1] = File(both, spool, (*files[-1].parts, part))
        else:
            files.append(File(change, spool, (part,)))
    return files


def _rows(spool: Spool, part: _Part) -> Iterator[tuple[Row, bytes, int]]:
    """Each row without its text, and what ``Spool.lines`` gives for it. Rows that are skipped then cost little."""
    old, new = 1, 1  # the first lines that are not shown yet
    for line, size in islice(spool.lines(part.offset), part.signs.total()):
        if line.startswith(b"+"):
            row, new = Row(LineKind.ADDED, None, new, ""), new + 1
        elif line.startswith(b"-"):
            row, old = Row(LineKind.REMOVED, old, None, ""), old + 1
        elif line.startswith(b"\\"):  # git's remark "\ No newline at end of file"
            row = Row(NOTE, None, None, "")
        elif numbers := _HUNK_HEADER.match(line):
            # A side that has no lines is given the number of the line before.
            old_start, new_start = (int(numbers[side]) + bool(numbers[side + 1]) for side in (1, 3))
            row = Row(NOTE, None, None, "", Gap(new, new_start - 1, old) if new < new_start else None)
            old, new = old_start, new_start
        else:
            row, old, new = Row(LineKind.SAME, old, new, ""), old + 1, new + 1
        yield row, line, size
    if part.may_go_on:
        yield Row(NOTE, None, None, "", Gap(new, 0, old)), b"", 0


def _for_display(text: str, unread: int = 0) -> str:
    """Of the end of a very long line, which was not read, each byte counts as a character."""
    more = max(0, len(text) - LONGEST_LINE) + unread
    rest = f" … and {more:,} more characters" if more else ""
    return printable(text[:LONGEST_LINE].removesuffix("\r").replace("\r", "␍").replace("\x1b", "␛")) + rest
