"""Starting, watching and stopping a keeper. A keeper from an earlier supervisor is handled in the same way."""

import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import anyio

from loopstate import fifo
from loopstate.files import PRIVATE_FILE, PRIVATE_FOLDER, read_json_object, write_atomic
from loopstate.runfolder import RunFolder
from supervisor.keeper.forkserver import MAX_REQUEST_BYTES
from supervisor.keeper.program import LEAVING

PROGRAM = Path(__file__).with_name("program.py")
# Imported and not run as a script, which Python would compile anew for every run.
_IMPORT = "import sys; sys.path.append(sys.argv[1].rpartition('/')[0]); import program"
_KEEPER = f"{_IMPORT}; program.main(sys.argv[2:])"
_FORK_SERVER = f"{_IMPORT}, forkserver; forkserver.serve(program.main)"
MARKER = "MEERKAT_RUN"  # an environment variable that names the run in each of its processes
UNWATCHED_LIMIT = 600  # seconds without a supervisor, after which a keeper stops its run
EXIT_POLL = 0.005  # between looks for the exit of a keeper that has said that it is leaving
KILL_POLL = 0.25  # between looks, on macOS, for a keeper that has gone without a word


class Stop(StrEnum):
    """Why a keeper ended its run. These are single words, since they travel through its control pipe."""

    ASKED = "stop"
    REVOKED = "revoked"
    CUT_OFF = "cutoff"
    NOTE = "note"
    TAKEN = "taken"
    BUDGET = "budget"
    DEADLINE = "deadline"
    UNWATCHED = "unwatched"
    NO_START = "nostart"
    IDLE = "idle"
    TOOL = "tool"
    LINGERED = "lingered"


@dataclass(frozen=True)
class Command:
    """What a keeper runs: an agent's ``argv`` with ``prompt`` on standard input, or else a ``script`` for sh.

    A script that has an ``argv`` too is run by that, which is its sandbox.
    """

    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    timeout: float
    argv: Sequence[str] = ()
    prompt: str = ""
    script: str | None = None
    unwatched_limit: float = UNWATCHED_LIMIT


class ForkServer:
    """The client of ``forkserver.py``. It starts the server for the first script, and again if the server has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None

    def fork(self, request: Sequence[object], descriptors: Sequence[int]) -> bool:
        """Ask the server to fork a keeper. Return False if it cannot, as on macOS, which lacks SOCK_SEQPACKET."""
        message = marshal.dumps(list(request))
        if sys.platform != "linux" or len(message) > MAX_REQUEST_BYTES:
            return False
        try:
            socket.send_fds(self._socket or self._start(), [message], descriptors)
        except OSError:
            self.close()
            return False
        return True

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        if self._process:
            self._process.kill()
            self._process.wait()
        self._process = self._socket = None

    def _start(self) -> socket.socket:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        with theirs:
            quiet = subprocess.DEVNULL
            # The server gets its own process group, so that Ctrl-C does not reach it.
            self._process = subprocess.Popen(
                _python(_FORK_SERVER), cwd="/", stdin=theirs.fileno(), stdout=quiet, stderr=quiet, process_group=0
            )
        return self._socket


def _python(code: str) -> list[str]:
    return [sys.executable, "-I", "-S", "-c", code, str(PROGRAM)]


def start(
    folder: RunFolder, command: Command, card_lock: int, fork_server: ForkServer | None = None
) -> "subprocess.Popen[bytes] | None":
    """Start a keeper for ``command``. Return its process, or None if the fork server started it."""
    folder.path.mkdir(PRIVATE_FOLDER, parents=True)
    if command.script is None:
        write_atomic(folder.prompt, command.prompt, durable=False)
        stdin, streams, argv = folder.prompt, "split", command.argv
    else:
        write_atomic(folder.script, command.script + "\n", durable=False)
        stdin, streams, argv = Path(os.devnull), "merge", command.argv or ["/bin/sh", str(folder.script)]
    with ExitStack() as opened:

        def held(descriptor: int) -> int:
            opened.callback(os.close, descriptor)
            return descriptor

        # Both pipes are open before the keeper exists, so that a keeper that is starting never looks dead.
        control = held(fifo.listen(folder.control))
        held(fifo.listen(folder.pulse))
        progress = held(os.open(folder.pulse, os.O_WRONLY | os.O_NONBLOCK))
        stderr = held(os.open(folder.path / "stderr", os.O_WRONLY | os.O_CREAT | os.O_APPEND, PRIVATE_FILE))
        env = {**command.env, "PWD": str(command.cwd), MARKER: folder.path.name}
        rest = [str(command.timeout), str(command.unwatched_limit), streams, *argv]
        request, descriptors = (str(command.cwd), env, str(folder.path), *rest), (control, progress, stderr, card_lock)
        # Agents do not use the fork server. A leftover backup reader is found by MEERKAT_RUN in /proc/PID/environ, and
        # a fork shows its parent's environment there.
        if command.script is not None and fork_server and fork_server.fork(request, descriptors):
            return None
        return subprocess.Popen(
            [*_python(_KEEPER), str(folder.path), str(control), str(progress), *rest],
            cwd=command.cwd,
            env=env,
            stdin=held(os.open(stdin, os.O_RDONLY)),
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            pass_fds=(control, progress, card_lock),
            start_new_session=True,
        )


def is_alive(folder: RunFolder) -> bool:
    return fifo.tell(folder.control)


def stop(folder: RunFolder, reason: Stop) -> bool:
    """Ask the keeper to stop its run, and return whether there was a keeper to ask."""
    return fifo.tell(folder.control, reason)


def command_pid(folder: RunFolder) -> int | None:
    return (read_json_object(folder.started) or {}).get("pid") or None


@dataclass
class ProgressPipe:
    """The pipe ends when the keeper does. Linux wakes us for that, but on macOS only a read shows it."""

    descriptor: int | None
    is_leaving: bool = False

    async def wait(self, timeout: float) -> bool:
        """Wait until the keeper reports progress, or for ``timeout``. Return False once the keeper is gone."""
        if self.descriptor is None:
            return False
        deadline = anyio.current_time() + timeout
        while (is_running := self._read(self.descriptor)) is None and (left := deadline - anyio.current_time()) > 0:
            pause = EXIT_POLL if self.is_leaving else left if sys.platform == "linux" else KILL_POLL
            with anyio.move_on_after(min(pause, left)):
                await anyio.wait_readable(self.descriptor)
        return is_running is not False

    def _read(self, descriptor: int) -> bool | None:
        """True for progress, False at the pipe's end, and None if there is neither yet."""
        try:
            while LEAVING in (news := os.read(descriptor, 65536)):
                self.is_leaving = True
        except BlockingIOError:
            return None
        return bool(news)


@contextmanager
def watching(folder: RunFolder) -> Iterator[ProgressPipe]:
    """Open the run's progress pipe. While the pipe is open, the keeper knows that a supervisor watches its run."""
    descriptor = os.open(folder.pulse, os.O_RDONLY | os.O_NONBLOCK) if folder.pulse.exists() else None
    try:
        yield ProgressPipe(descriptor)
    finally:
        if descriptor is not None:
            os.close(descriptor)
