"""Starting, stopping and inspecting the installed service."""

import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio

from loopstate.paths import StateDir
from loopstate.published import pool_pid
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.installation import service_name
from supervisor.foundation.transport.autostart import stop_embedded
from supervisor.foundation.vocabulary import Json
from supervisor.install.description import Deployment, read_deployment, record_deployment
from supervisor.install.health import POLL_INTERVAL, Launch, pulse
from supervisor.install.program import Version
from supervisor.loop import control
from supervisor.operations.stopping import stop_supervisor
from units.service import NOT_INSTALLED

END_TIMEOUT = 15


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
        "remedies": {warning: state.remedy for warning in state.warnings if state.remedy},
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
    if version := Version.running():
        version.release(service_name(config.root))
    return runs


async def end_supervisor(config: Config) -> None:
    """End it as a service manager does, which leaves its runs going."""
    if (seen := pulse(config)) is None:
        return
    for how in (signal.SIGTERM, signal.SIGKILL):
        with anyio.move_on_after(END_TIMEOUT), suppress(ProcessLookupError):
            if pool_pid(config.state) == seen.pid:
                os.kill(seen.pid, how)
            while pool_pid(config.state) == seen.pid:
                await anyio.sleep(POLL_INTERVAL)
