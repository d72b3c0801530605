"""``runs/<run>/``: what a run was given, and what its keeper wrote.

Output is kept in segments, each named for the offset of its first byte. Trimming deletes segments from the middle, so
an offset means the same before and after.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from loopstate.files import read_json_object

MAX_LINE_BYTES = 8 * 1024 * 1024
KEPT_LAST_SEGMENTS = 2


@dataclass(frozen=True)
class Exit:
    code: int  # negative for a signal
    stopped_for: str | None  # why the keeper ended it, if it did
    ended_at: float


@dataclass(frozen=True)
class Gap:
    """Output that was trimmed away."""

    size: int


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def prompt(self) -> Path:
        return self.path / "prompt"

    @property
    def script(self) -> Path:
        return self.path / "script.sh"

    @property
    def started(self) -> Path:
        return self.path / "started.json"

    @property
    def control(self) -> Path:
        return self.path / "control"

    @property
    def pulse(self) -> Path:
        return self.path / "pulse"

    @property
    def way_back(self) -> Path:
        """The files with which the user can undo what changed outside the worktree during the run."""
        return self.path / "way-back"

    def exit(self) -> Exit | None:
        fields = read_json_object(self.path / "exit.json")
        return Exit(fields["code"], fields["stopped_for"] or None, fields["ended_at"]) if fields else None

    def stderr(self) -> str:
        try:
            return (self.path / "stderr").read_text(encoding="utf-8", errors="replace")
        except FileNotFoundError:
            return ""

    def size(self) -> int:
        """How many bytes the run has printed, trimmed ones included."""
        return next((start + path.stat().st_size for start, path in self._segments()[-1:]), 0)

    def chunks(self, offset: int = 0) -> Iterator[bytes | Gap]:
        for start, path in self._segments():
            try:
                with path.open("rb") as file:
                    file.seek(max(0, offset - start))
                    data = file.read()
            except FileNotFoundError:
                continue
            if start > offset:
                yield Gap(start - offset)
                offset = start
            if data:
                yield data
                offset += len(data)

    def lines(self, offset: int = 0, *, ended: bool = False) -> Iterator[tuple[bytes | Gap, int]]:
        """Each whole line, with the offset after it. One that is too long comes in pieces."""
        unfinished = b""
        for chunk in self.chunks(offset):
            if isinstance(chunk, Gap):
                offset += len(unfinished) + chunk.size
                yield Gap(len(unfinished) + chunk.size), offset
                unfinished = b""
                continue
            # Not `splitlines`: agents leave other line separators unescaped inside a record.
            *whole, unfinished = (unfinished + chunk).split(b"\n")
            for line in whole:
                offset += len(line) + 1
                yield line, offset
            if len(unfinished) > MAX_LINE_BYTES:
                offset += len(unfinished)
                yield unfinished, offset
                unfinished = b""
        if ended and unfinished:
            yield unfinished, offset + len(unfinished)

    def tail(self, size: int) -> str:
        """A line that the limit cuts is left out, since half a secret would not be recognised and hidden."""
        start = max(0, self.size() - size)
        text = b"".join(chunk for chunk in self.chunks(start) if isinstance(chunk, bytes)).decode(errors="replace")
        return (start and text.partition("\n")[2]) or text

    def trim(self, read_offset: int) -> None:
        """Keep the start and the end, and everything that the ledger has not read."""
        segments = self._segments()
        for (_, path), (next_start, _) in list(pairwise(segments))[1 : 1 - KEPT_LAST_SEGMENTS]:
            if next_start <= read_offset:
                path.unlink()

    def _segments(self) -> list[tuple[int, Path]]:
        return sorted((int(path.suffix[1:]), path) for path in self.path.glob("output.*"))
