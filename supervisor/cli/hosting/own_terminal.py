"""Runs a program on a pseudo-terminal of its own. A confined one could otherwise type into the user's shell."""

import os
import pty
import select
import signal
import termios
import tty
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

GRACE = 5  # seconds from the hang-up to the kill
CANNOT_START = 127


def run_attached(argv: Sequence[str], env: Mapping[str, str], folder: Path) -> int:
    """Return its exit code. If our terminal is closed, or we are told to end, it is hung up on."""
    ended: list[int] = []
    for how in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(how, lambda number, _: ended.append(number))
    settings, size = termios.tcgetattr(0), termios.tcgetwinsize(0)
    pid, theirs = pty.fork()
    if pid == pty.CHILD:
        try:
            termios.tcsetattr(0, termios.TCSANOW, settings)
            termios.tcsetwinsize(0, size)
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.chdir(folder)
            os.execvpe(argv[0], list(argv), env)
        except OSError as error:
            os.write(2, f"Cannot start {argv[0]}: {error.strerror}\n".encode())
        finally:
            os._exit(CANNOT_START)
    child = psutil.Process(pid)
    with suppress(OSError, termios.error), ExitStack() as stack:
        stack.callback(os.close, theirs)
        stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, settings)
        tty.setraw(0, termios.TCSANOW)
        _relay(theirs, child, ended)
    return _end_session(child)


def _relay(theirs: int, child: psutil.Process, ended: list[int]) -> None:
    os.set_blocking(theirs, False)  # a long paste must not wait for a program that waits for us to read
    typed, size = b"", termios.tcgetwinsize(0)
    while not ended:
        is_over = child.status() == psutil.STATUS_ZOMBIE  # what it has left running may keep the terminal open
        readable, writable, _ = select.select([theirs] if typed else [theirs, 0], [theirs] if typed else [], [], 0.1)
        if theirs in readable:
            if not (printed := os.read(theirs, 65536)):
                return
            while printed:
                printed = printed[os.write(1, printed) :]
        if is_over or (0 in readable and not (typed := os.read(0, 65536))):
            return
        if writable:
            with suppress(BlockingIOError):
                typed = typed[os.write(theirs, typed) :]
        if size != (size := termios.tcgetwinsize(0)):
            termios.tcsetwinsize(theirs, size)


def _end_session(child: psutil.Process) -> int:
    """End all that is still on its terminal, since the card's checks are about to run."""
    members = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if process.pid != child.pid and os.getsid(process.pid) == child.pid:
                members.append(process)
    for how in (signal.SIGHUP, signal.SIGKILL):
        for process in (child, *members):
            with suppress(psutil.Error):
                process.send_signal(how)
        with suppress(psutil.TimeoutExpired):
            child.wait(GRACE)
        members = psutil.wait_procs(members, GRACE / 5)[1]
    return int(child.wait() or 0)
