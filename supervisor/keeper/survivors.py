"""Processes that outlived their keeper. We end those that surely belong to the run, and only name the others."""

import os
from contextlib import suppress
from pathlib import Path

import anyio
import psutil

from loopstate.files import read_json_object
from loopstate.process import is_same_process
from loopstate.runfolder import RunFolder
from supervisor.keeper.client import MARKER
from supervisor.keeper.program import GIVE_UP, GRACE, read_proc

POLL_INTERVAL = 0.05


def find_survivors(folder: RunFolder) -> set[psutil.Process]:
    """Find the processes of a run.

    These are the command, known by its pid and start time, any process with the run's marker in its environment, and
    the descendants of both.
    """
    started = read_json_object(folder.started) or {}
    is_this_boot = started.get("boot") == read_proc("sys/kernel/random/boot_id").decode().strip()
    is_alive = is_this_boot and started.get("pid_start") and is_same_process(started.get("pid"), started["pid_start"])
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if (is_alive and pid == started["pid"]) or process.environ().get(MARKER) == folder.path.name:
                found |= {process, *process.children(recursive=True)}
    return {process for process in found if process.pid != os.getpid()}


async def end_survivors(folder: RunFolder) -> None:
    """Send SIGTERM to each process of a run, and SIGKILL to those that are left after GRACE."""
    began = anyio.current_time()
    known: set[psutil.Process] = set()
    while anyio.current_time() - began < GRACE + GIVE_UP:
        found = await anyio.to_thread.run_sync(find_survivors, folder)
        is_late = anyio.current_time() - began >= GRACE
        # Earlier finds are kept, since a process that was found as a descendant cannot be found once its parent ends.
        living = {process for process in known | found if _is_living(process)}
        if not living:
            return
        for process in sorted(living if is_late else living - known, key=lambda process: process.pid):
            with suppress(psutil.Error):
                (process.kill if is_late else process.terminate)()
        known = living
        await anyio.sleep(POLL_INTERVAL)


def holders_of(lock: Path) -> list[str]:
    """Name the processes that have a lock's file open."""
    names = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if any(file.path == str(lock.resolve()) for file in process.open_files()):
                names.append(f"{process.name()} (pid {process.pid})")
    return names


def _is_living(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
