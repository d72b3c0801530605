"""Reading all that a range of commits would add to a repository, in bounded memory.

A patch would miss binary files, commit messages, and what one commit added and a later one removed. A push or a merge
takes all of those along.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from supervisor.workspace.git import git
from supervisor.workspace.trees import listing

WINDOW_BYTES = 256 * 1024
OVERLAP_BYTES = 8 * 1024  # so whatever is no longer than this lies whole in some window


class Window(NamedTuple):
    """A stretch of a file, of a folder's list of names, or of a commit."""

    object_id: str
    kind: str  # blob, tree or commit
    path: str
    size: int  # of the whole object
    first_line: int
    data: bytes

    def line_at(self, offset: int) -> int:
        return self.first_line + self.data.count(b"\n", 0, offset)


class BatchReader:
    """Parses the output of ``git cat-file --batch`` as it comes."""

    def __init__(self, paths: Mapping[str, str], on_window: Callable[[Window], None]) -> None:
        self._paths, self._on_window = paths, on_window
        self._pending = bytearray()
        self._window: Window | None = None
        self._left = 0  # bytes of the object, from the start of what is pending

    def feed(self, chunk: bytes) -> None:
        self._pending += chunk
        while self._take_content(self._window) if self._window else self._take_header():
            pass

    def _take_header(self) -> bool:
        if (end := self._pending.find(b"\n")) < 0:
            return False
        fields = self._pending[:end].decode().split()
        del self._pending[: end + 1]
        if len(fields) == 3:  # and not the empty line after an object
            object_id, kind, self._left = fields[0], fields[1], int(fields[2])
            self._window = Window(object_id, kind, self._paths[object_id], self._left, 1, b"")
        return True

    def _take_content(self, window: Window) -> bool:
        if len(self._pending) < (length := min(self._left, WINDOW_BYTES)):
            return False
        window, is_last = window._replace(data=bytes(self._pending[:length])), length == self._left
        self._on_window(window)
        done = length if is_last else length - OVERLAP_BYTES
        del self._pending[:done]
        self._left -= done
        self._window = None if is_last else window._replace(first_line=window.line_at(done))
        return True


async def scan_new_objects(root: Path, start: str, tip: str, on_window: Callable[[Window], None]) -> None:
    """Go through the objects that ``tip``, a commit or a tree, has and ``start`` lacks."""
    lines = await listing(root, "rev-list", "--objects", tip, "--not", start, f"{start}^{{tree}}", "--")
    if paths := dict(line.partition(" ")[::2] for line in lines.split("\n") if line):
        await git(
            root, "cat-file", "--batch", stdin="\n".join(paths) + "\n", on_output=BatchReader(paths, on_window).feed
        )
