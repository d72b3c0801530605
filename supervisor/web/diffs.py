"""A patch as a page shows it: by file, with line numbers, and only so much at once. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

MAX_BYTES = 16 * 1024 * 1024
MAX_FILES = 300
LINES_AT_ONCE = 1000
OPEN_LINES = 1500  # on the whole page, until the reader asks for more
LARGE_FILE_LINES = 500
LONGEST_LINE = 1000
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "same"}
_CHANGES = {"new file": "added", "deleted file": "deleted", "rename from": "renamed", "old mode": "mode changed"}


class Line(NamedTuple):
    kind: str
    old: int | None
    new: int | None
    text: str


@dataclass
class File:
    path: str
    change: str | None
    is_binary: bool
    hunks: str
    is_open: bool = False

    @cached_property
    def added(self) -> int:
        return self.hunks.count("\n+")

    @cached_property
    def removed(self) -> int:
        return self.hunks.count("\n-")

    @cached_property
    def length(self) -> int:
        return self.hunks.count("\n") + 1 if self.hunks else 0

    def lines(self, start: int) -> list[Line]:
        return list(islice(_numbered(self.hunks), start, start + LINES_AT_ONCE))


@dataclass(frozen=True)
class Diff:
    files: list[File]
    is_cut: bool


def parse(patch: str) -> Diff:
    parts = f"\n{patch}".removesuffix("\n").split("\ndiff --git ", MAX_FILES + 1)[1:]
    files, room = [_file(part) for part in parts[:MAX_FILES]], OPEN_LINES
    for file in files:
        if file.length <= min(room, LARGE_FILE_LINES):
            file.is_open, room = True, room - file.length
    return Diff(files, is_cut=len(parts) > MAX_FILES or len(patch.encode(errors="replace")) >= MAX_BYTES)


def _file(part: str) -> File:
    header, mark, hunks = part.partition("\n@@")
    names, _, facts = header.partition("\n")
    if moved := re.search(r"^(?:rename|copy) from (.*)\n(?:rename|copy) to (.*)", facts, re.MULTILINE):
        path = f"{_unquoted(moved[1])} → {_unquoted(moved[2])}"
    else:
        path = _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")  # the same name twice, spaces and all
    change = next((word for start, word in _CHANGES.items() if f"\n{start}" in header), None)
    return File(path, change, "\nBinary files " in header, f"@@{hunks}" if mark else "")


def _unquoted(name: str) -> str:
    """git writes a name that holds a quote, a backslash or a control character as C writes a string."""
    if not name.startswith('"'):
        return name
    raw = name[1:-1].encode(errors="replace").decode("unicode_escape", errors="replace")
    return raw.encode("latin-1", errors="replace").decode(errors="replace")


def _numbered(hunks: str) -> Iterator[Line]:
    old = new = 0
    for text in hunks.split("\n"):
        if hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
        kind = _KINDS.get(text[:1] or " ", "note")
        has_old, has_new = kind in ("removed", "same"), kind in ("added", "same")
        rest = f" … and {len(text) - LONGEST_LINE:,} more characters" if len(text) > LONGEST_LINE else ""
        shown = text[:LONGEST_LINE].removesuffix("\r").replace("\r", "␍").replace("\x1b", "␛") + rest
        yield Line(kind, old if has_old else None, new if has_new else None, shown)
        old, new = old + has_old, new + has_new
