"""A supervisor that hangs is ended, so that its manager starts a new one. Runs lose nothing by that.

systemd does it when our pings stop. launchd and cron cannot, so there we arm a timer that needs no working interpreter.
"""

import faulthandler
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import anyio

from supervisor.loop.scheduling.scheduler import Scheduler

FEEDS_PER_TIMEOUT = 4
PASS_TIMEOUTS = 5  # a pass may wait on a slow board many times over, and still be alive


@dataclass(frozen=True)
class Watchdog:
    timeout: float
    notify_socket: str | None = None

    @classmethod
    def under(cls, manager: str | None, environ: Mapping[str, str], timeout: float) -> "Watchdog | None":
        if address := environ.get("NOTIFY_SOCKET"):
            microseconds = environ.get("WATCHDOG_USEC", "")
            return cls(int(microseconds) / 1e6 if microseconds.isdecimal() else timeout, address)
        # With nothing to start it again, a hung supervisor at least keeps its runs from being stopped.
        return cls(timeout) if manager in ("launchd", "cron") else None

    async def guard(self, scheduler: Scheduler) -> None:
        self._notify("READY=1")
        try:
            while True:
                began = scheduler.pass_began_at
                if began is None or anyio.current_time() - began < PASS_TIMEOUTS * self.timeout:
                    self._feed()
                await anyio.sleep(self.timeout / FEEDS_PER_TIMEOUT)
        finally:
            self._notify("STOPPING=1")

    def _feed(self) -> None:
        if self.notify_socket:
            self._notify("WATCHDOG=1")
        else:
            faulthandler.dump_traceback_later(self.timeout, exit=True)

    def _notify(self, message: str) -> None:
        if address := self.notify_socket:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.setblocking(False)
                channel.sendto(message.encode(), os.fsencode(address.replace("@", "\0", address.startswith("@"))))
