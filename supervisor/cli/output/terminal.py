"""What a stream can display, and the progress line that stays below everything else on standard error."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

from supervisor.cli.output.style import Line, crop, draw

ERASE_REST_OF_ROW = "\x1b[K"
USUAL_SIZE = os.terminal_size((80, 24))
_ROOM_FOR_CTRL_C = 3  # if the echoed ^C wrapped to a new row, the progress line could not be erased


def is_terminal(stream: TextIO | None) -> bool:
    """Return whether the stream is a terminal that understands escape codes."""
    return stream is not None and stream.isatty() and os.environ.get("TERM", "") not in ("", "dumb")


def drawn_for(stream: TextIO, lines: Iterable[Line]) -> str:
    """Turn lines into text for ``stream``, in colour if it is a terminal and NO_COLOR is not set."""
    return draw(lines, colour=is_terminal(stream) and not os.environ.get("NO_COLOR"))


def size_of(stream: TextIO) -> os.terminal_size:
    size = os.get_terminal_size(stream.fileno())
    return size if all(size) else USUAL_SIZE


def _is_in_background() -> bool:
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) != os.getpgrp()
    except OSError:  # not our controlling terminal, so we cannot overwrite our shell's prompt
        return False


class LiveLine:
    """One line of progress on standard error, redrawn in place.

    It never hides the cursor or changes a terminal mode, so even SIGKILL leaves the terminal usable.
    """

    def __init__(self) -> None:
        self._shown = ""

    def show(self, line: Line) -> None:
        with suppress(OSError):  # the command must keep working after its terminal has closed
            if is_terminal(sys.stderr) and not _is_in_background():
                text = drawn_for(sys.stderr, [crop(line, size_of(sys.stderr).columns - _ROOM_FOR_CTRL_C)])
                if text != self._shown:
                    self._shown = text
                    _write(f"\r{text}{ERASE_REST_OF_ROW}")

    def clear(self) -> None:
        self.show(())

    def print_above(self, line: Line) -> None:
        text = drawn_for(sys.stderr, [line])
        is_shown = self._shown and not _is_in_background()
        _write(f"\r{ERASE_REST_OF_ROW}{text}\n{self._shown}" if is_shown else f"{text}\n")


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


live_line = LiveLine()
