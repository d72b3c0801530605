"""Starting, stopping and inspecting the installed service."""

import os
import re
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from loopstate.files import read_json_object
from loopstate.paths import StateDir
from loopstate.published import pool_pid
from loopstate.timestamps import from_iso
from supervisor import __version__
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import tail
from supervisor.foundation.transport.autostart import stop_embedded
from supervisor.foundation.vocabulary import Json
from supervisor.install.description import Deployment, read_deployment, record_deployment, service_log
from supervisor.loop import control
from supervisor.operations.steering import stop_supervisor
from units.service import NOT_INSTALLED

FRESH_HEARTBEAT = 90
HEALTH_TIMEOUT = 45
STEADY = 1.0  # a supervisor that crashes on its first pass is up for less
END_TIMEOUT = 15
POLL_INTERVAL = 0.05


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


def as_deployed(config: Config, deployment: Deployment | None) -> Config:
    """A supervisor keeps the state directory that it started with, whatever the settings say by now."""
    return replace(config, state=StateDir(Path(deployment.state_dir))) if deployment else config


def installed(config: Config) -> Deployment:
    if deployment := read_deployment(config.root):
        return deployment
    raise MeerkatError(f"No service is installed for {config.root}. Install it with: meerkat service install")


def status(config: Config) -> Json:
    deployment, seen = read_deployment(config.root), pulse(config)
    state, name = NOT_INSTALLED, None
    if deployment:
        wanted = replace(deployment, python=sys.executable).service(config)
        state, name = deployment.manager(config).state(wanted), wanted.name
    return {
        "scheduler": deployment and deployment.scheduler,
        "name": name,
        "installed": state.installed,
        "loaded": state.loaded,
        "healthy": bool(state.loaded and seen and seen.is_healthy),
        "out_of_date": state.installed and not (state.current and (seen is None or seen.is_this_version)),
        "pid": seen and seen.pid,
        "warnings": [*state.warnings, *filter(None, [seen and seen.board_error])],
    }


async def start(config: Config) -> None:
    deployment = installed(config)
    with Launch(config) as launch:
        deployment.manager(config).start(deployment.service(config))
    await launch.until_healthy()


async def restart(config: Config) -> None:
    """Runs go on, and the new supervisor picks them up."""
    deployment = installed(config)
    manager, before = deployment.manager(config), pulse(config)
    if not manager.owns_process:
        await end_supervisor(config)
    with Launch(config) as launch:
        manager.restart(deployment.service(config))
    await launch.until_healthy(other_than=before.pid if before else None)


async def stop(config: Config) -> tuple[bool, int]:
    """Stop the supervisor, whoever keeps it alive, and end its runs so that they can resume."""
    config = as_deployed(config, deployment := read_deployment(config.root))
    was_running = control.is_running(config.state)
    if deployment:
        deployment.manager(config).stop(deployment.service(config))
    return was_running, (await stop_supervisor(config))[1]


async def uninstall(config: Config) -> int:
    """All data stays. Return how many runs were ended."""
    if deployment := read_deployment(config.root):
        deployment.manager(config).uninstall(deployment.service(config))
        record_deployment(config.root, None)
    _, runs = await stop_supervisor(as_deployed(config, deployment))
    await stop_embedded(config.board_files)
    return runs


async def end_supervisor(config: Config) -> None:
    """End it as a service manager does, which leaves its runs going."""
    seen = pulse(config)
    for how in (signal.SIGTERM, signal.SIGKILL) if seen else ():
        with anyio.move_on_after(END_TIMEOUT), suppress(ProcessLookupError):
            if seen and pool_pid(config.state) == seen.pid:
                os.kill(seen.pid, how)
            while seen and pool_pid(config.state) == seen.pid:
                await anyio.sleep(POLL_INTERVAL)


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
            return self.config.redact(tail(file.read().decode(errors="replace"), 1500))
        return ""
