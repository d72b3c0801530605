"""The chore that notices what no event tells us: sleep, a jump of the clock, a lost lease, an edited file."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import anyio
import structlog

from supervisor.agents.prices import read_prices
from supervisor.foundation.config import Config, kind_file
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import duration
from supervisor.foundation.vocabulary import AGENT_KINDS
from supervisor.loop.awake import Inhibitor, is_on_mains
from supervisor.loop.context import Context
from supervisor.loop.trouble import Trouble

log = structlog.get_logger()

INTERVAL = 2.0
NOTICEABLE = 5.0
AWAKE_AFTERWARDS = 30  # so that one card after another does not start a helper each


@dataclass(frozen=True)
class Clocks:
    wall: float
    awake: float  # stands still during sleep
    elapsed: float  # does not, and is never set

    @classmethod
    def now(cls) -> "Clocks":
        elapsed = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # on macOS, the latter counts sleep
        return cls(time.time(), time.monotonic(), time.clock_gettime(elapsed))

    def slept_since(self, before: "Clocks") -> float:
        return (self.elapsed - before.elapsed) - (self.awake - before.awake)

    def jumped_since(self, before: "Clocks") -> float:
        return (self.wall - before.wall) - (self.elapsed - before.elapsed)


@dataclass
class Reloader:
    context: Context
    load: Callable[[], Config]
    fault: str | None = None
    stamps: object = None

    def reload(self) -> None:
        """A bad edit keeps the last good settings."""
        context, self.stamps = self.context, self._stamps()
        try:
            context.config = replace(self.load(), state=context.config.state)
            read_prices(context.config.prices_file)
            context.mirror.is_listed = False  # the settings decide which cards matter
            if self.fault:
                log.info("the settings load again")
            self.fault = None
        except MeerkatError as error:
            if error.message != self.fault:
                log.error("the settings were not reloaded, and stay as they were", cause=error.message)
            self.fault = error.message
        context.tick_bell.ring()

    def reload_if_changed(self) -> None:
        if self._stamps() != self.stamps:
            self.reload()

    def _stamps(self) -> object:
        config = self.context.config
        files = (
            config.shared_file,
            config.projects_file,
            config.prices_file,
            *(kind_file(config.root, kind) for kind in AGENT_KINDS),
        )
        return [(stat := os.stat(file)).st_ino + stat.st_ctime_ns if os.path.exists(file) else None for file in files]


async def watch_machine(context: Context, reloader: Reloader) -> None:
    trouble = Trouble("cannot watch the machine")
    clocks, busy_at = Clocks.now(), None
    with Inhibitor(context.config.environ, sys.platform) as inhibitor:
        while True:
            await anyio.sleep(min(INTERVAL, context.config.loop.cut_off_timeout / 2))
            async with trouble.retrying():
                before, clocks = clocks, Clocks.now()
                notice_time(context, before, clocks)
                reloader.reload_if_changed()
                if context.driving and context.is_cut_off:
                    context.tick_bell.ring()
                if context.driving or (context.next_due and is_on_mains()):
                    busy_at = clocks.awake
                is_busy = busy_at is not None and clocks.awake - busy_at < AWAKE_AFTERWARDS
                inhibitor.hold(is_busy and context.config.loop.keep_awake)


def notice_time(context: Context, before: Clocks, now: Clocks) -> None:
    """Every limit on a run goes by the clock that stands still, so only the board needs catching up with."""
    slept, jumped = now.slept_since(before), now.jumped_since(before)
    if slept < NOTICEABLE and abs(jumped) < NOTICEABLE:
        return
    context.mirror.forget()
    context.heartbeat_bell.ring()
    context.tick_bell.ring()
    if abs(jumped) >= NOTICEABLE:
        log.info(f"the clock was set {'forward' if jumped > 0 else 'back'} by {duration(abs(jumped))}")
    if slept >= NOTICEABLE:
        log.info(f"the machine slept for {duration(slept)}")
        with context.store.change():
            context.store.ledger.record_sleep(now.wall - slept, slept)
