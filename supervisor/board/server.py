"""The board as a process: its lock, token, socket and pointers."""

import asyncio
import errno
import fcntl
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

from loopstate.files import PRIVATE_FILE, PRIVATE_FOLDER, create_once
from supervisor.board.app import BoardApp
from supervisor.board.sla_settings import SlaSettings
from supervisor.board.store.store import Store
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.embedded import BoardFiles
from supervisor.foundation.transport.listener import listen
from supervisor.foundation.transport.pointer import Pointer, read_pointer, write_pointer
from supervisor.foundation.transport.serving import QuietServer
from supervisor.foundation.transport.token import is_token_shape, new_token

ALREADY_RUNNING = "BOARD_ALREADY_RUNNING"
LOCK_WAIT_SECONDS = 0.3
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def serve(
    data_dir: Path,
    host: str,
    port: int,
    *,
    any_port: bool,
    user_pointer: Path,
    extra_token: str | None,
    sla: SlaSettings,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Run the board in the main thread until SIGTERM or SIGINT."""
    files = BoardFiles(data_dir.absolute())
    with ExitStack() as held:
        with _explaining_file_errors(files):
            files.data_dir.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            held.enter_context(_lifetime_lock(files))
            tokens = [_own_token(files), *filter(None, [extra_token])]
            store = held.enter_context(closing(Store(files.database)))
        listener = held.enter_context(_listen(host, port, any_port))
        address, port = listener.getsockname()[:2]
        pointer = Pointer(_url(address, port), host, port, os.getpid(), files.data_dir, files.token, embedded=True)
        app, published = BoardApp(store, tokens, sla), _published(pointer, files, user_pointer, on_ready)
        QuietServer(app, lambda: _until_signal(app, published)).run([listener])


async def _until_signal(app: BoardApp, while_listening: AbstractContextManager[None]) -> None:
    stop = asyncio.Event()
    for number in STOP_SIGNALS:
        # The loop takes its handlers away when it closes.
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    with while_listening:
        await stop.wait()
    app.streams.close()


@contextmanager
def _explaining_file_errors(files: BoardFiles) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MeerkatError(
            f"The board cannot use {error.filename or files.data_dir}: {error.strerror}. "
            f"Make {files.data_dir} a folder that you can write to, on a disk with free space."
        ) from None


@contextmanager
def _lifetime_lock(files: BoardFiles) -> Iterator[None]:
    with open(os.open(files.lock, os.O_RDWR | os.O_CREAT, PRIVATE_FILE), "rb") as lock:
        # A client that asks whether a board runs holds the lock for a moment.
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() >= deadline:
                message = f"A board already runs on {files.data_dir}. Use it, or end it with: meerkat board stop"
                raise MeerkatError(message, code=ALREADY_RUNNING)
            time.sleep(0.02)
        yield


def _own_token(files: BoardFiles) -> str:
    with suppress(UnicodeDecodeError):
        if is_token_shape(token := create_once(files.token, new_token() + "\n").strip()):
            return token
    message = f"{files.token} holds no board token. Delete it, and the board will make a new one."
    raise MeerkatError(message, code="TOKEN_FILE_CORRUPT")


def _listen(host: str, port: int, any_port: bool) -> socket.socket:
    try:
        return listen(host, port)
    except (OSError, UnicodeError, OverflowError) as error:
        if getattr(error, "errno", None) != errno.EADDRINUSE:
            message = f"The board cannot listen on {host} port {port}: {error}. Check TASKD_HOST and TASKD_PORT."
            raise MeerkatError(message) from None
    if any_port and port:
        return _listen(host, 0, any_port=False)
    raise MeerkatError(
        f"The board cannot listen on {host}: port {port} is taken. "
        "End the program that holds it, or choose another port with TASKD_PORT or TASKD_URL."
    )


def _url(address: str, port: int) -> str:
    if address in ("0.0.0.0", "::"):
        address = "127.0.0.1"
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


@contextmanager
def _published(
    pointer: Pointer, files: BoardFiles, user_pointer: Path, on_ready: Callable[[str], None] | None
) -> Iterator[None]:
    try:
        owner = read_pointer(user_pointer)
        # We hold this folder's lock, so an embedded board that names it is dead, whoever has its pid now.
        if not owner or not owner.is_live() or (owner.embedded and owner.data_dir == pointer.data_dir):
            with suppress(OSError):
                write_pointer(user_pointer, pointer)
        with _explaining_file_errors(files):
            write_pointer(files.pointer, pointer)
        if on_ready:
            on_ready(pointer.url)
        yield
    finally:
        for path in (user_pointer, files.pointer):
            if (found := read_pointer(path)) and (found.pid, found.data_dir) == (pointer.pid, pointer.data_dir):
                with suppress(OSError):
                    path.unlink()
