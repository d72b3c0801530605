"""Comparing what two ranges of commits change, wherever in a file the lines have ended up.

A patch may be of any size, so it is read as it comes, and only digests are kept of it.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from supervisor.workspace.git import git

DIFF = ("diff-tree", "-r", "--no-renames", "--ignore-submodules=none")
LONGEST_LINE = 64 * 1024
MOST_KEPT_LINES = 25_000

# Whoever knew the digests could search for different lines that have the same sum. No digest outlives the process.
_KEY = os.urandom(16)


@dataclass
class Changes:
    """Each file's added and removed lines, and its changes of mode, in no order.

    ``==`` holds at any size. For ``<=``, a file whose lines were too many to keep must have the very same changes in
    both, so the answer may be a wrong "no", and never a wrong "yes".
    """

    sums: Counter[bytes] = field(default_factory=Counter)  # of the digests of each file's lines
    lines: dict[bytes, Counter[int]] = field(default_factory=dict, compare=False)  # those digests, while there is room
    room: int = field(default=MOST_KEPT_LINES, compare=False)

    def __le__(self, other: "Changes") -> bool:
        return all(
            total == other.sums[file] or (file in self.lines and self.lines[file] <= other.lines.get(file, Counter()))
            for file, total in self.sums.items()
        )

    def add(self, file: bytes, lines: list[bytes]) -> None:
        if lines[0].startswith(b"@"):
            return
        digests = [int.from_bytes(hashlib.blake2s(_KEY + line).digest()) for line in lines]
        if file not in self.sums:
            self.lines[file] = Counter()
        self.sums[file] += sum(digests)
        if file in self.lines:
            self.lines[file].update(digests)
            self.room -= len(digests)
            if self.room < 0:
                self.room += self.lines.pop(file).total()


async def changes(root: Path, start: str, end: str) -> Changes:
    found = Changes()
    await read_lines(root, start, end, (), found.add, context=0)
    return found


async def read_lines(
    root: Path, start: str, end: str, paths: Sequence[str], take: Callable[[bytes, list[bytes]], None], *, context: int
) -> None:
    """Give ``take`` the patch in order: each time a file's name, and some lines that begin with the same byte.

    The lines are those of the hunks, and those of the file's header that tell of a change.
    """
    reader, options = _LineReader(take), ("--patch", f"--unified={context}", "--full-index")
    await git(root, *DIFF, *options, start, end, "--", *paths, on_output=reader.feed)
    reader.end_file()


class _LineReader:
    def __init__(self, take: Callable[[bytes, list[bytes]], None]) -> None:
        self._take = take
        self._unfinished = self._file = self._index_line = b""
        self._is_in_hunks = False

    def feed(self, chunk: bytes) -> None:
        first, *others = chunk.split(b"\n")
        *lines, self._unfinished = map(_shortened, (self._unfinished + first, *others))
        for sign, group in groupby(lines, itemgetter(slice(1))):
            self._is_in_hunks |= sign == b"@"
            if self._is_in_hunks and sign != b"d":
                self._take(self._file, list(group))
            else:
                for line in group:
                    self._read_header(line)

    def end_file(self) -> None:
        # Where no lines are shown, as for a binary or empty file, only the index line identifies the content.
        if self._index_line and not self._is_in_hunks:
            self._take(self._file, [self._index_line])

    def _read_header(self, line: bytes) -> None:
        if line.startswith(b"diff --git "):
            self.end_file()
            self._file, self._index_line, self._is_in_hunks = line, b"", False
        elif line.startswith(b"index "):
            self._index_line = line
        elif line.startswith((b"new ", b"deleted ")):
            self._take(self._file, [line])


def _shortened(line: bytes) -> bytes:
    """Replace the front of a long line with its first bytes and its digest, until the line is short.

    The result is the same however the line arrived in parts. No line of a hunk begins with a hexadecimal digit, so
    the result is like no other line, and like no two lines.
    """
    while len(line) > LONGEST_LINE:
        digest = hashlib.sha256(line[:LONGEST_LINE]).hexdigest().encode()
        line = b"%b\n%b%b" % (line[:16], digest, line[LONGEST_LINE:])
    return line
