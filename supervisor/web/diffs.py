"""A patch as a page shows it: by file, with line numbers, and only so much at once. Pure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from supervisor.foundation.text import printable
from supervisor.workspace.patch import LINK_MODE, SUBMODULE_MODE, FileChange, Hunk, LineKind, Status, parse_patch
from supervisor.workspace.repository import DiffSize

MAX_BYTES = 16 * 1024 * 1024
MAX_FILES = 300
LINES_AT_ONCE = 1000
FIRST_LINES = 80  # come with the page, and the rest right after it
OPEN_LINES = 6000  # on the whole page, until the reader asks for more
LARGE_FILE_LINES = 500
LONGEST_LINE = 20_000
CONTEXT_LINES = 20  # at each end of a gap, for one click
NOTE = "note"
_SIGNS = {LineKind.ADDED: "+", LineKind.REMOVED: "-", LineKind.SAME: " "}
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


@dataclass(frozen=True)
class File:
    source: FileChange
    added: int
    removed: int
    length: int  # in rows
    is_generated: bool
    is_open: bool = False
    is_first: bool = False  # its lines come with the page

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
        rows = islice(_rows(self.source), start, start + LINES_AT_ONCE)
        return [row._replace(text=_for_display(row.text)) for row in rows]


@dataclass(frozen=True)
class Diff:
    files: list[File]
    is_cut: bool
    size: DiffSize | None = None  # of all of it, cut or not


def parse(patch: str) -> Diff:
    changes = _joined(parse_patch(patch, max_files=2 * MAX_FILES + 1).files)
    files, opened = [], 0
    for file in map(_file, changes[:MAX_FILES]):
        is_open = file.length <= min(OPEN_LINES - opened, LARGE_FILE_LINES) and not file.is_generated
        files.append(replace(file, is_open=is_open, is_first=is_open and opened < FIRST_LINES))
        opened += file.length if is_open else 0
    return Diff(files, is_cut=len(changes) > MAX_FILES or len(patch.encode(errors="replace")) >= MAX_BYTES)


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


def _joined(changes: Sequence[FileChange]) -> list[FileChange]:
    """Git writes a file that becomes a link, or the reverse, as one that is deleted and one that is added."""
    joined: list[FileChange] = []
    for change in changes:
        old = joined[-1] if joined else None
        if old and (old.status, change.status) == (Status.DELETED, Status.ADDED) and old.path == change.path:
            both = replace(change, old_path=old.path, old_mode=old.old_mode, hunks=(*old.hunks, *change.hunks))
            joined[-1] = replace(both, status=Status.MODIFIED)
        else:
            joined.append(change)
    return joined


def _file(change: FileChange) -> File:
    def count(start: str) -> int:
        return sum(hunk.body.count(f"\n{start}") for hunk in change.hunks)

    top = next((hunk.body[:300] for hunk in change.hunks if hunk.new_start == 1), "")
    is_generated = bool(_GENERATED_NAME.search(change.path) or _GENERATED_TEXT.search(top))
    return File(change, count("+"), count("-"), len(change.hunks) + count("") + _may_go_on(change), is_generated)


def _may_go_on(change: FileChange) -> bool:
    """Whether the last hunk ends with all the context that git gives."""
    last = change.hunks[-1].body.rsplit("\n", 3)[1:] if change.hunks else []
    return len(last) == 3 and all(line.startswith(" ") for line in last)


def _rows(change: FileChange) -> Iterator[Row]:
    old, new = 1, 1  # the first lines that are not shown yet
    for hunk in change.hunks:
        yield _heading(hunk, Gap(new, hunk.new_start - 1, old))
        for line in hunk.lines():
            yield Row(line.kind, line.old, line.new, _SIGNS[line.kind] + line.text)
            old, new = (line.old or old - 1) + 1, (line.new or new - 1) + 1
            if not line.has_newline:
                yield Row(NOTE, None, None, "\\ No newline at end of file")
    if _may_go_on(change):
        yield Row(NOTE, None, None, "", Gap(new, 0, old))


def _heading(hunk: Hunk, before: Gap) -> Row:
    return Row(NOTE, None, None, hunk.header, before if before.first <= before.last else None)


def _for_display(text: str) -> str:
    rest = f" … and {len(text) - LONGEST_LINE:,} more characters" if len(text) > LONGEST_LINE else ""
    return printable(text[:LONGEST_LINE].removesuffix("\r").replace("\r", "␍").replace("\x1b", "␛")) + rest
