"""Stopping the supervisor and its runs."""

import anyio

from loopstate.published import pool_pid
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.keeper import client
from supervisor.loop import control

STOP_TIMEOUT = 60
POLL_INTERVAL = 0.05


async def stop_supervisor(config: Config) -> tuple[bool, int]:
    """End it and its runs, so that they can resume. Return whether it was running, and how many runs were."""
    state = config.state
    # Found by their folders, so that a damaged database cannot keep them from being stopped.
    folders = [folder for path in state.runs.glob("*") if client.is_alive(folder := state.run_folder(path.name))]
    pid, was_running = pool_pid(state), control.ask_to_stop(state)
    with anyio.move_on_after(STOP_TIMEOUT):
        # By pid, since a service manager may already have started the next one.
        while was_running and pid and pool_pid(state) == pid:
            await anyio.sleep(POLL_INTERVAL)
        # A supervisor that was killed, or got SIGTERM, has left its runs going.
        while [folder for folder in folders if client.stop(folder, client.Stop.ASKED)]:
            await anyio.sleep(POLL_INTERVAL)
        return was_running, len(folders)
    raise MeerkatError(f"The supervisor or a run is still going after {STOP_TIMEOUT} s. See why with: meerkat logs")
