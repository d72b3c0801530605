"""``status --watch``: look again and again, and show what has changed."""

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
from supervisor.cli.output.progress import beside
from supervisor.cli.output.style import Line, Painted, crop
from supervisor.cli.output.terminal import ERASE_REST_OF_ROW, drawn_for, is_terminal, size_of
from supervisor.foundation.errors import EXIT_OK, MeerkatError
from supervisor.foundation.vocabulary import Json

INTERVAL = 0.5
REST_PER_LOOK = 4  # on a large or distant board, looking takes at most a fifth of the time
NO_BOARD = "Waiting for the board. To start it, or see why it is away: meerkat status"
# The other screen, no cursor, and no wrapping, in case this terminal finds a character wider than we do.
_TAKE_SCREEN = "\x1b[?1049h\x1b[?25l\x1b[?7l"
_GIVE_SCREEN_BACK = "\x1b[?7h\x1b[?25h\x1b[?1049l"
_SIGNALS = (signal.SIGWINCH, signal.SIGTSTP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)

Look = Callable[[], Awaitable[Json]]


async def watch(first: Json, look: Look, everything: bool) -> int:
    if not is_terminal(sys.stdout):
        await _follow(first, look, _Printer(everything).show)
    window = _Window(everything, first)
    with anyio.open_signal_receiver(*_SIGNALS) as signals, window.held, anyio.CancelScope() as watching:
        window.take()
        async with beside(lambda: _follow(first, look, window.show), lambda: _end_on_q(watching)):
            return await window.obey_signals(signals)
    return EXIT_OK


async def _end_on_q(watching: anyio.CancelScope) -> None:
    while os.isatty(0):
        await anyio.wait_readable(0)
        if b"q" in os.read(0, 1024):
            watching.cancel()


async def _follow(seen: Json, look: Look, show: Callable[[Json, str | None], None]) -> None:
    """When a look fails, the last one stays, with the cause."""
    trouble, took = None, 0.0
    while True:
        show(seen, trouble or (None if seen["board"]["reachable"] else NO_BOARD))
        await anyio.sleep(max(INTERVAL, REST_PER_LOOK * took))
        began = anyio.current_time()
        try:
            seen, trouble = await look(), None
        except (MeerkatError, StateError, OSError) as error:
            trouble = str(error)
        # A look that ran into a timeout says nothing about the cost of the next.
        took = anyio.current_time() - began if seen["board"]["reachable"] and not trouble else 0


@dataclass
class _Printer:
    everything: bool
    shown: str = ""

    def show(self, seen: Json, trouble: str | None) -> None:
        text = drawn_for(sys.stdout, [*render_status(seen, self.everything), *([(trouble,)] if trouble else [])])
        if text != self.shown:
            click.echo(f"\n{text}" if self.shown else text)
            self.shown = text


@dataclass
class _Window:
    everything: bool
    seen: Json
    trouble: str | None = None
    rows: list[str] = field(default_factory=list)
    held: ExitStack = field(default_factory=ExitStack)

    def take(self) -> None:
        if os.isatty(0):
            self.held.callback(_restore_keys, termios.tcgetattr(0))
            tty.setcbreak(0)
        self.held.callback(_leave_screen)
        click.echo(_TAKE_SCREEN, nl=False)

    def show(self, seen: Json, trouble: str | None) -> None:
        """Only rows that differ are written, over their old text and in one piece, so nothing flickers."""
        self.seen, self.trouble = seen, trouble
        width, height = size_of(sys.stdout)
        lines = fit_status(seen, self.everything, height - 1)
        footer: Line = (Painted(trouble, "red") if trouble else Painted("Watching. q or Ctrl-C ends it.", "dim"),)
        lines += [*[()] * (height - 1 - len(lines)), footer]
        # The last column stays free, since erasing from there would take its character too.
        rows = [drawn_for(sys.stdout, [crop(line, width - 1)]) for line in lines]
        changed = [(number, row) for number, row in enumerate(rows) if self.rows[number : number + 1] != [row]]
        click.echo("".join(f"\x1b[{number + 1}H{row}{ERASE_REST_OF_ROW}" for number, row in changed), nl=False)
        self.rows = rows

    async def obey_signals(self, signals: AsyncIterator[signal.Signals]) -> int:
        while (received := await anext(signals)) in (signal.SIGWINCH, signal.SIGTSTP):
            if received == signal.SIGTSTP:
                self.held.close()
                signal.raise_signal(signal.SIGSTOP)
                self.take()
            self.rows = []
            self.show(self.seen, self.trouble)
        return 128 + received


def _restore_keys(modes: "termios._Attr") -> None:
    with suppress(termios.error):  # the terminal may have gone
        termios.tcsetattr(0, termios.TCSAFLUSH, modes)


def _leave_screen() -> None:
    with suppress(OSError):
        os.write(sys.stdout.fileno(), _GIVE_SCREEN_BACK.encode())
