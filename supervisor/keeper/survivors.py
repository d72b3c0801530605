"""Processes that outlived their keeper. We end those that surely belong to the run, and only name the others."""

import os
from collections.abc import Collection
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
CLOCK_SLACK = 2.0  # a file's time and a process's start may each be rounded to a second
_UNREADABLE = (psutil.Error, OSError, SystemError)  # on macOS, psutil may raise any of these about a process


def find_survivors(folder: RunFolder) -> set[psutil.Process]:
    """Find the processes of a run.

    These are the command, known by its pid and start time, any process with the run's marker in its environment, and
    the descendants of both. macOS gives the keeper no start time, and hides the environment of Apple's own programs,
    such as sh. So there the keeper's session counts too.
    """
    started = read_json_object(folder.started) or {}
    known: Collection[int]
    if started.get("pid_start"):
        is_this_boot = started.get("boot") == read_proc("sys/kernel/random/boot_id").decode().strip()
        known = {started["pid"]} if is_this_boot and is_same_process(started.get("pid"), started["pid_start"]) else ()
    else:
        known = _session_of(folder, started["keeper"], started["pid"]) if started.get("pid") else ()
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with suppress(*_UNREADABLE):
            process = psutil.Process(pid)
            if pid in known or process.environ().get(MARKER) == folder.path.name:
                found.add(process)
                found.update(process.children(recursive=True))
    return {process for process in found if process.pid != os.getpid()}


def _session_of(folder: RunFolder, keeper: int, command: int) -> set[int]:
    """The pids in the keeper's session, or none if that session may be a later one with the same number.

    The session is the run's if it still holds the command's process group, and neither number has been given out again
    since the keeper recorded them. A number is never given out while a session or a group bears it.
    """
    groups = {}
    for pid in psutil.pids():
        with suppress(OSError):
            if pid and os.getsid(pid) == keeper:
                groups[pid] = os.getpgid(pid)
    try:
        recorded_at = folder.started.stat().st_mtime + CLOCK_SLACK
        starts = [psutil.boot_time(), *(psutil.Process(pid).create_time() for pid in groups.keys() & {keeper, command})]
    except _UNREADABLE:
        return set()
    return set(groups) if command in groups.values() and max(starts) <= recorded_at else set()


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
        with suppress(*_UNREADABLE):
            if any(file.path == str(lock.resolve()) for file in process.open_files()):
                names.append(f"{process.name()} (pid {process.pid})")
    return names


def _is_living(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except _UNREADABLE:
        return False
