"""Looks every few seconds for what no event tells us: sleep, a jump of the clock, a lost lease, an edited file.

They share one timer, since an idle supervisor's CPU time is mostly its waking up.
"""

import sys
from dataclasses import dataclass

import anyio

from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.housekeeping.keep_awake import Inhibitor, is_on_mains
from supervisor.loop.housekeeping.settings_reload import SettingsReloader
from supervisor.loop.housekeeping.sleep import Clocks, notice_time
from supervisor.loop.jobs.pool import Pool
from supervisor.loop.runtime import Backoff, Runtime, Topic
from supervisor.loop.scheduling.scheduler import Scheduler

INTERVAL = 2.0
AWAKE_AFTERWARDS = 30  # so that one card after another does not start a helper each


@dataclass(frozen=True)
class MachineWatch:
    runtime: Runtime
    connection: BoardConnection
    pool: Pool
    scheduler: Scheduler
    reloader: SettingsReloader

    async def run(self) -> None:
        runtime, backoff = self.runtime, Backoff("cannot watch the machine")
        clocks, busy_at = Clocks.now(), None
        with Inhibitor(runtime.config.environ, sys.platform) as inhibitor:
            while True:
                await anyio.sleep(min(INTERVAL, runtime.config.loop.cut_off_timeout / 2))
                async with backoff.on_error():
                    before, clocks = clocks, Clocks.now()
                    notice_time(runtime, before, clocks)
                    self.reloader.reload_if_changed()
                    if self.pool.driving and self.connection.is_cut_off:
                        runtime.changes.publish(Topic.PASS_WANTED)
                    if self.pool.driving or (self.scheduler.next_due and is_on_mains()):
                        busy_at = clocks.awake
                    is_busy = busy_at is not None and clocks.awake - busy_at < AWAKE_AFTERWARDS
                    inhibitor.hold(is_busy and runtime.config.loop.keep_awake)
