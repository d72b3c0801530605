"""``status --watch``: read the status repeatedly, and show what has changed."""

import os
import signal
import sys
import termios
import tty
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import anyio
import click

from loopstate.errors import StateError
from supervisor.cli.output.cards import fit_status, render_status
from supervisor.cli.output.progress import in_background
from supervisor.cli.output.style import Line, Painted, crop
from supervisor.cli.output.terminal import ERASE_REST_OF_ROW, drawn_for, is_terminal, size_of
from supervisor.foundation.errors import EXIT_OK, MeerkatError
from supervisor.foundation.vocabulary import Json

INTERVAL = 0.5
PAUSE_FACTOR = 4  # pause this many times as long as a read took, so reading takes at most a fifth of the time
NO_BOARD = "Waiting for the board. To start it, or see why it is down: meerkat status"
# Switch to the alternate screen and hide the cursor. Turn wrapping off too, in case this terminal draws a character
# wider than we measured it.
_TAKE_SCREEN = "\x1b[?1049h\x1b[?25l\x1b[?7l"
_GIVE_SCREEN_BACK = "\x1b[?7h\x1b[?25h\x1b[?1049l"
_SIGNALS = (signal.SIGWINCH, signal.SIGTSTP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)

ReadStatus = Callable[[], Awaitable[Json]]


async def watch(first: Json, read: ReadStatus, everything: bool) -> int:
    """Show ``first``, then each new status from ``read``, until the user quits. Return the exit code."""
    if not is_terminal(sys.stdout):
        await _follow(first, read, _Printer(everything).show)
    window = _Window(everything, first)
    with anyio.open_signal_receiver(*_SIGNALS) as signals, window.restore, anyio.CancelScope() as watching:
        window.take()
        async with in_background(lambda: _follow(first, read, window.show), lambda: _end_on_q(watching)):
            return await window.handle_signals(signals)
    return EXIT_OK


async def _end_on_q(watching: anyio.CancelScope) -> None:
    while os.isatty(0):
        await anyio.wait_readable(0)
        if b"q" in os.read(0, 1024):
            watching.cancel()


async def _follow(seen: Json, read: ReadStatus, show: Callable[[Json, str | None], None]) -> None:
    """Read and show the status forever. When a read fails, show the last good status with the error."""
    problem, took = None, 0.0
    while True:
        show(seen, problem or (None if seen["board"]["reachable"] else NO_BOARD))
        await anyio.sleep(max(INTERVAL, PAUSE_FACTOR * took))
        began = anyio.current_time()
        try:
            seen, problem = await read(), None
        except (MeerkatError, StateError, OSError) as error:
            problem = str(error)
        # A read that timed out says nothing about how long the next read will take.
        took = anyio.current_time() - began if seen["board"]["reachable"] and not problem else 0


@dataclass
class _Printer:
    """The output for a pipe: the whole status, each time that it changes."""

    everything: bool
    shown: str = ""

    def show(self, seen: Json, problem: str | None) -> None:
        text = drawn_for(sys.stdout, [*render_status(seen, self.everything), *([(problem,)] if problem else [])])
        if text != self.shown:
            click.echo(f"\n{text}" if self.shown else text)
            self.shown = text


@dataclass
class _Window:
    """The output for a terminal: a full-screen view that is redrawn in place."""

    everything: bool
    seen: Json
    problem: str | None = None
    rows: list[str] = field(default_factory=list)
    restore: ExitStack = field(default_factory=ExitStack)

    def take(self) -> None:
        """Take over the screen and the keyboard. Closing ``restore`` gives them back."""
        if os.isatty(0):
            self.restore.callback(_restore_keys, termios.tcgetattr(0))
            tty.setcbreak(0)
        self.restore.callback(_leave_screen)
        click.echo(_TAKE_SCREEN, nl=False)

    def show(self, seen: Json, problem: str | None) -> None:
        """Draw the status. To avoid flicker, one write puts the changed rows over their old text."""
        self.seen, self.problem = seen, problem
        width, height = size_of(sys.stdout)
        lines = fit_status(seen, self.everything, height - 1)
        footer: Line = (Painted(problem, "red") if problem else Painted("Watching. Press q or Ctrl-C to quit.", "dim"),)
        lines += [*[()] * (height - 1 - len(lines)), footer]
        # Keep the last column empty: erasing the rest of a full row would erase its last character too.
        rows = [drawn_for(sys.stdout, [crop(line, width - 1)]) for line in lines]
        changed = [(number, row) for number, row in enumerate(rows) if self.rows[number : number + 1] != [row]]
        click.echo("".join(f"\x1b[{number + 1}H{row}{ERASE_REST_OF_ROW}" for number, row in changed), nl=False)
        self.rows = rows

    async def handle_signals(self, signals: AsyncIterator[signal.Signals]) -> int:
        """Redraw after a resize or a Ctrl-Z. On any other signal, return the exit code for that signal."""
        while (received := await anext(signals)) in (signal.SIGWINCH, signal.SIGTSTP):
            if received == signal.SIGTSTP:
                self.restore.close()
                signal.raise_signal(signal.SIGSTOP)
                self.take()
            self.rows = []
            self.show(self.seen, self.problem)
        return 128 + received


def _restore_keys(modes: "termios._Attr") -> None:
    with suppress(termios.error):  # the terminal may have gone
        termios.tcsetattr(0, termios.TCSAFLUSH, modes)


def _leave_screen() -> None:
    with suppress(OSError):
        os.write(sys.stdout.fileno(), _GIVE_SCREEN_BACK.encode())
