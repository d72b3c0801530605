"""The campaign's scratch HOME, by which its processes are told from all others, and the janitor that clears it."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

SWEEP_SECONDS = 30


@contextmanager
def scratch_home(*, keep: bool) -> Iterator[Path]:
    """The janitor is a process that waits for its input to close, so it cleans up even after our own ``kill -9``."""
    home = Path(tempfile.mkdtemp(prefix="meerkat-faults-")).resolve()
    janitor = [sys.executable, "-I", __file__, str(home), "keep" if keep else "remove"]
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, env={}, start_new_session=True):
        yield home


def processes_under(home: Path) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid != os.getpid() and process.environ().get("HOME") == str(home):
                found.append(process)
    return found


def command_of(process: psutil.Process) -> str:
    """Empty for a process that has ended."""
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def sweep(home: Path) -> None:
    deadline = time.monotonic() + SWEEP_SECONDS
    empty_looks = 0
    # Twice, since a process shows no environment in the middle of an exec.
    while empty_looks < 2 and time.monotonic() < deadline:
        processes = processes_under(home)
        empty_looks = 0 if processes else empty_looks + 1
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)


if __name__ == "__main__":
    sys.stdin.read()
    sweep(Path(sys.argv[1]))
    if sys.argv[2] == "remove":
        shutil.rmtree(sys.argv[1], ignore_errors=True)
