"""The fork server: an idle interpreter that forks a keeper for each script, which is quicker than starting Python.

The server reads requests from its standard input, a socket, and exits when the supervisor closes that socket. The
keepers that it forked keep running. To start quickly, it imports little, and nothing of ours but the keeper's program.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_REQUEST_BYTES = 128 * 1024
DESCRIPTORS = 4
INT_BYTES = 4


def serve(keep: "Callable[[list[str]], None]") -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        import _ctypes  # noqa: F401 - loaded once here, and not by each keeper
    except ImportError:
        pass

    connection = _socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)  # so that ended keepers need no reaping
    while True:
        request, extras, _, _ = connection.recvmsg(MAX_REQUEST_BYTES, _socket.CMSG_SPACE(DESCRIPTORS * INT_BYTES))
        if not request:
            return
        descriptors = memoryview(extras[0][2]).cast("i").tolist()
        if os.fork() == 0:
            connection.close()
            _become_keeper(keep, request, *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _become_keeper(keep: "Callable[[list[str]], None]", request: bytes, *descriptors: int) -> None:
    control, progress, stderr, _card_lock = descriptors
    try:
        os.setsid()
        os.dup2(stderr, 2)
        os.close(stderr)
        cwd, env, folder, *rest = marshal.loads(request)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        keep([folder, str(control), str(progress), *rest])
    except BaseException as error:
        sys.stderr.write(f"{error}\n")
    finally:
        os._exit(1)
