"""Noticing that the machine has slept, or that its clock was set."""

import time
from dataclasses import dataclass

from supervisor.foundation.text import duration
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime, Topic

NOTICEABLE = 5.0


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


def notice_time(runtime: Runtime, before: Clocks, now: Clocks) -> None:
    """Have the board read again after a gap. Runs need nothing: their limits go by the clock that stands still."""
    slept, jumped = now.slept_since(before), now.jumped_since(before)
    if slept < NOTICEABLE and abs(jumped) < NOTICEABLE:
        return
    runtime.changes.publish(Topic.CLOCK)
    if abs(jumped) >= NOTICEABLE:
        log.info(f"the clock was set {'forward' if jumped > 0 else 'back'} by {duration(abs(jumped))}")
    if slept >= NOTICEABLE:
        log.info(f"the machine slept for {duration(slept)}")
        with runtime.store.change():
            runtime.store.ledger.record_sleep(now.wall - slept, slept)
