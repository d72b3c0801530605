"""Starts our programs by forking a process that has already imported them, since imports are most of their time.

``Popen`` is taught to do so for ``python -I -m supervisor`` and ``python -I -m supervisor.board``, in the tests and in
the forks. A fork is its caller's own child, and shows its own arguments and environment in /proc, so signals, exit
statuses and searches for processes work as ever. Whatever a fork cannot take on is started in the ordinary way.
"""

import atexit
import ctypes
import gc
import inspect
import os
import pickle
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

PROGRAMS = [[sys.executable, "-I", "-m", module] for module in ("supervisor", "supervisor.board")]
PACKAGES = ["supervisor", "loopstate", "units"]
IMPORTED_LATE = [
    "anyio._backends._asyncio",
    "httpcore",
    "anyio.streams.buffered",
    "encodings.idna",
    "uvicorn.protocols.http.h11_impl",
]
LANG = "C.UTF-8"
READ_AT_START = ("LD_", "LC_")
ROOM = 32_000  # bytes, for a fork's arguments and again for its environment
PR_SET_CHILD_SUBREAPER = 36

_execute_child = subprocess.Popen._execute_child
_signature = inspect.signature(_execute_child)
_libc = ctypes.CDLL(None)


@contextmanager
def fork_server():
    """Yield what to put in the place of ``Popen._execute_child``."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    argv = [sys.executable, "-I", __file__, str(theirs.fileno()), " " * ROOM]
    with theirs:
        server = subprocess.Popen(argv, env={"LANG": LANG, "ROOM": " " * ROOM}, cwd="/", pass_fds=[theirs.fileno()])
    with server, ours:
        yield _starter(ours)


def _starter(line):
    lock = threading.Lock()

    def start(process, *arguments):
        given = _signature.bind(process, *arguments).arguments
        if not (request := _request(given)):
            return _execute_child(process, *arguments)
        streams = [
            own if given[end] == -1 else given[end] for own, end in enumerate(("p2cread", "c2pwrite", "errwrite"))
        ]
        answer, answering = socket.socketpair()
        with answer, answer.makefile("rb") as pid, lock, _adopting_orphans():
            with answering:
                socket.send_fds(line, [request], [*streams, answering.fileno()])
            process.pid, process._child_created = int(pid.read()), True
        ends = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
        return process._close_pipe_fds(*(given[end] for end in ends))

    return start


def _request(given):
    if not isinstance(given["args"], list | tuple) or list(given["args"][:4]) not in PROGRAMS:
        return None
    env = dict(os.environ if given["env"] is None else given["env"])
    cwd = os.path.abspath(given["cwd"] or os.readlink("/proc/self/cwd"))
    request = pickle.dumps(([*map(os.fspath, given["args"])], env, cwd, _umask(), given["start_new_session"]))
    is_usual = (
        not (given["preexec_fn"] or given["pass_fds"])
        and (given["uid"], given["process_group"], given["umask"]) == (None, -1, -1)
        and env.get("LANG", LANG) == LANG
        and not any(name.startswith(READ_AT_START) for name in env)
        and os.path.isdir(cwd)
        and len(request) < ROOM
    )
    return request if is_usual else None


def _umask():
    os.umask(umask := os.umask(0o022))
    return umask


@contextmanager
def _adopting_orphans():
    _libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        _libc.prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def _serve(requests):
    while True:
        request, descriptors, _, _ = socket.recv_fds(requests, ROOM, 4)
        if not request:
            os._exit(0)
        if (middle := os.fork()) == 0:
            try:
                if os.fork() == 0:
                    requests.close()
                    _fork_own_server(descriptors)
                    _become(descriptors, *pickle.loads(request))
            finally:
                os._exit(1)
        # The caller hears the end of the answer only now, when the orphan has become its child.
        os.waitpid(middle, 0)
        for descriptor in descriptors:
            os.close(descriptor)


def _fork_own_server(descriptors):
    """A process can adopt only its own descendants."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if os.fork() == 0:
        for descriptor in (*descriptors, ours.detach()):
            os.close(descriptor)
        _serve(theirs)
    theirs.close()
    subprocess.Popen._execute_child = _starter(ours)


def _import_everything():
    for package in PACKAGES:
        found = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        for name in [*(module.name for module in found if not module.name.endswith("__main__")), *IMPORTED_LATE]:
            with suppress(Exception):  # the fork that needs it meets the same fault
                import_module(name)


def _become(descriptors, argv, env, cwd, umask, new_session):
    *streams, answer = descriptors
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = sys.__stderr__ = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    for stream in (sys.stdin, sys.stdout):
        stream.reconfigure(errors="surrogateescape")
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    os.chdir(cwd)
    os.umask(umask)
    if new_session:
        os.setsid()
    _show_in_proc(argv, [f"{name}={value}" for name, value in env.items()])
    sys.argv = argv[3:]
    os.write(answer, b"%d" % os.getpid())
    os.close(answer)
    _exit(_run(argv[3]))


def _show_in_proc(argv, env):
    """/proc shows the memory in which the server got its own arguments and environment."""
    bounds = map(int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:49])
    for words in (argv, env):
        start, end = next(bounds), next(bounds)
        ctypes.memmove(start, b"\0".join(map(os.fsencode, words)).ljust(end - start, b"\0"), end - start)


def _run(module):
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        return ending.code or 0
    except BaseException as error:
        traceback.print_exc()
        return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _exit(code):
    """As Python does, but for taking the modules apart."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    if code < 0:
        signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


if __name__ == "__main__":
    _import_everything()
    gc.freeze()
    _serve(socket.socket(fileno=int(sys.argv[1])))
