"""Finding the fleet's keepers and its own calls of git, and killing one so that the kill is known to have hit."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil

from benchmarks.faults.fleet import Fleet
from benchmarks.faults.scratch import command_of, processes_under

WATCH_SECONDS = 0.3
WATCH_INTERVAL = 0.003  # most calls of git last a few milliseconds
CHECKS_GIT = "git rev-parse HEAD"  # in check.sh


def keepers(fleet: Fleet) -> list[psutil.Process]:
    return [process for process in processes_under(fleet.home) if _is_keeper(process)]


def new_gits(fleet: Fleet) -> Iterator[psutil.Process]:
    """Watch for a moment, and yield each git that Meerkat itself starts."""
    deadline, known = time.monotonic() + WATCH_SECONDS, set(psutil.pids())
    while time.monotonic() < deadline:
        time.sleep(WATCH_INTERVAL)
        for pid in set(psutil.pids()) - known:
            with suppress(psutil.Error, OSError):
                # Any other process is looked at again, since it may not have reached its exec.
                if (process := psutil.Process(pid)).name() == "git":
                    known.add(pid)
                    if _is_meerkats(process, fleet):
                        yield process


def kill(process: psutil.Process, stall: float = 0) -> bool:
    """Return whether the process was still alive."""
    with suppress(psutil.NoSuchProcess):
        # Stopped, it cannot end by itself between our look and our kill.
        process.suspend()
        time.sleep(stall)
        is_live = bool(command_of(process))
        process.kill()
        return is_live
    return False


def _is_meerkats(git: psutil.Process, fleet: Fleet) -> bool:
    """Whether only git, sh and bwrap stand between it and our supervisor or keeper. An agent's git has the agent."""
    if command_of(git) == CHECKS_GIT:
        return False
    parent = git.parent()
    while parent and parent.name() in ("git", "sh", "bwrap"):
        parent = parent.parent()
    if parent is None or parent.environ().get("HOME") != str(fleet.home):
        return False
    return _is_keeper(parent) or any(each.process and each.process.pid == parent.pid for each in fleet.supervisors)


def _is_keeper(process: psutil.Process) -> bool:
    """A keeper leads its session. What it has forked shows the same command line, and does not."""
    try:
        return "keeper/program.py" in command_of(process) and os.getsid(process.pid) == process.pid
    except ProcessLookupError:
        return False
