"""A patch as a page shows it: by file, with line numbers, and only so much at once. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from supervisor.workspace.patch import FileChange, Hunk, LineKind, Status, parse_patch
from supervisor.workspace.repository import DiffSize

MAX_BYTES = 16 * 1024 * 1024
MAX_FILES = 300
LINES_AT_ONCE = 1000
OPEN_LINES = 1500  # on the whole page, until the reader asks for more
LARGE_FILE_LINES = 500
LONGEST_LINE = 1000
LINK_MODE = "120000"
_SIGNS = {LineKind.ADDED: "+", LineKind.REMOVED: "-", LineKind.SAME: " "}


class Row(NamedTuple):
    kind: str  # a LineKind, or "note"
    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True)
class File:
    path: str
    change: str | None
    is_binary: bool
    hunks: tuple[Hunk, ...]
    added: int
    removed: int
    length: int  # in rows
    is_open: bool

    def lines(self, start: int) -> list[Row]:
        rows = islice(_rows(self.hunks), start, start + LINES_AT_ONCE)
        return [row._replace(text=_for_display(row.text)) for row in rows]


@dataclass(frozen=True)
class Diff:
    files: list[File]
    is_cut: bool
    commit: str | None = None  # at which it ends
    size: DiffSize | None = None  # of all of it, cut or not


def parse(patch: str) -> Diff:
    changes = _joined(parse_patch(patch, max_files=2 * MAX_FILES + 1).files)
    files, room = [], OPEN_LINES
    for change in changes[:MAX_FILES]:
        files.append(file := _file(change, room))
        room -= file.length if file.is_open else 0
    return Diff(files, is_cut=len(changes) > MAX_FILES or len(patch.encode(errors="replace")) >= MAX_BYTES)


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


def _file(change: FileChange, room: int) -> File:
    def count(start: str) -> int:
        return sum(hunk.body.count(f"\n{start}") for hunk in change.hunks)

    is_moved = change.status in (Status.RENAMED, Status.COPIED)
    label = None
    if change.is_mode_changed:
        links = (change.old_mode == LINK_MODE, change.new_mode == LINK_MODE)
        label = {(False, True): "now a link", (True, False): "no longer a link"}.get(links, "mode changed")
    length = len(change.hunks) + count("")
    return File(
        path=f"{change.old_path} → {change.new_path}" if is_moved else change.path,
        change=label if change.status == Status.MODIFIED else change.status,
        is_binary=change.is_binary,
        hunks=change.hunks,
        added=count("+"),
        removed=count("-"),
        length=length,
        is_open=length <= min(room, LARGE_FILE_LINES),
    )


def _rows(hunks: tuple[Hunk, ...]) -> Iterator[Row]:
    for hunk in hunks:
        yield Row("note", None, None, hunk.header)
        for line in hunk.lines():
            yield Row(line.kind, line.old, line.new, _SIGNS[line.kind] + line.text)
            if not line.has_newline:
                yield Row("note", None, None, "\\ No newline at end of file")


def _for_display(text: str) -> str:
    rest = f" … and {len(text) - LONGEST_LINE:,} more characters" if len(text) > LONGEST_LINE else ""
    return text[:LONGEST_LINE].removesuffix("\r").replace("\r", "␍").replace("\x1b", "␛") + rest
