"""Whether the supervisor is healthy, and waiting until it is."""

import re
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import anyio

from loopstate.files import read_json_object
from loopstate.published import pool_pid
from loopstate.timestamps import from_iso
from supervisor import __version__
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import tail
from supervisor.install.description import service_log
from supervisor.loop import control

FRESH_HEARTBEAT = 90
HEALTH_TIMEOUT = 45
STEADY = 1.0  # a supervisor that crashes on its first pass is up for less
POLL_INTERVAL = 0.05
QUOTED = 1500  # characters of the log


@dataclass(frozen=True)
class Pulse:
    pid: int
    is_healthy: bool
    is_this_version: bool
    board_error: str | None
    is_denied: bool = False


def pulse(config: Config) -> Pulse | None:
    """Healthy is a fresh heartbeat from a loop that has made a pass, or has at least found its board away."""
    pid, published = pool_pid(config.state), read_json_object(config.state.sessions) or {}
    if pid is None or not control.is_running(config.state):
        return None
    if published.get("poolPid") != pid:
        return Pulse(pid, is_healthy=False, is_this_version=True, board_error=None)
    is_fresh = time.time() - (from_iso(published.get("heartbeatAt")) or 0) < FRESH_HEARTBEAT
    has_begun = bool(published.get("lastTickOkAt") or published.get("boardError"))
    is_this_version = (published.get("python"), published.get("meerkatVersion")) == (sys.executable, __version__)
    is_denied = bool(published.get("boardDenies"))
    return Pulse(pid, is_fresh and has_begun and not is_denied, is_this_version, published.get("boardError"), is_denied)


class Launch:
    """One try at bringing the supervisor up. If it fails, the error has what the supervisor printed meanwhile."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.log = service_log(config.root)
        self.logged = self.log.stat().st_size if self.log.exists() else 0

    def __enter__(self) -> "Launch":
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and (said := self._said()):
            raise MeerkatError(f"{error}\nThe supervisor said: {said}") from error

    async def until_healthy(self, other_than: int | None = None) -> None:
        steady_pid, since = None, 0.0
        with anyio.move_on_after(HEALTH_TIMEOUT):
            while True:
                seen = pulse(self.config)
                pid = seen.pid if seen and seen.is_healthy and seen.pid != other_than else None
                if seen and seen.is_denied and seen.pid != other_than:
                    raise MeerkatError(f"The supervisor cannot use its board. {seen.board_error}")
                if pid != steady_pid:
                    steady_pid, since = pid, anyio.current_time()
                elif pid and anyio.current_time() - since >= STEADY:
                    return
                if seen is None and re.search(r"^(meerkat:|Traceback|\w*Error)", self._said(), re.MULTILINE):
                    await anyio.sleep(STEADY)
                    break
                await anyio.sleep(POLL_INTERVAL)
        said = self._said() or f"nothing; see {self.config.log_file}"
        raise MeerkatError(f"The supervisor did not come up healthy. It said: {said}")

    def _said(self) -> str:
        with suppress(FileNotFoundError), self.log.open("rb") as file:
            file.seek(self.logged if self.logged <= self.log.stat().st_size else 0)
            return tail(self.config.redact(file.read().decode(errors="replace")), QUOTED)
        return ""
