"""Starting and stopping a board on this machine."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from loopstate.files import PRIVATE_FILE, PRIVATE_FOLDER
from loopstate.locks import is_locked
from supervisor.foundation.config import Config, kind_file
from supervisor.foundation.sla import SLA_HOURS_KEY, SLA_KEYS
from supervisor.foundation.text import tail
from supervisor.foundation.transport import board_url
from supervisor.foundation.transport.embedded import EXIT_ALREADY_RUNNING, BoardFiles
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.transport.http import health
from supervisor.foundation.transport.pointer import Pointer, read_pointer
from supervisor.foundation.transport.token import resolve_token
from supervisor.foundation.vocabulary import DEFAULT_PORT

START_TIMEOUT = 20
STOP_TIMEOUT = 10
POLL_INTERVAL = 0.02


@dataclass(frozen=True)
class Listen:
    host: str
    port: int
    any_port: bool


def listen_address(config: Config) -> Listen:
    settings = config.board
    if settings.url and board_url.is_loopback(settings.url):
        named = board_url.host_of(settings.url)
        host = settings.host if "host" in settings.model_fields_set or named == "localhost" else named
        return Listen(host, board_url.port_of(settings.url), any_port=False)
    return Listen(settings.host, DEFAULT_PORT if settings.port is None else settings.port, settings.port is None)


def configured_token(config: Config) -> str | None:
    token, file = config.board.token, config.board.token_file
    # A user may name the token file that the board is about to make.
    if file and file == config.board_files.token and not file.exists():
        file = None
    return resolve_token(token.get_secret_value() if token else None, file)


def running_embedded(files: BoardFiles) -> Pointer | None:
    """The lock tells whether it runs. Its pointer outlives a crash, and its pid may be reused."""
    pointer = read_pointer(files.pointer)
    return pointer if pointer and pointer.embedded and pointer.is_live() and is_locked(files.lock) else None


def taskpanel_pointers(config: Config) -> list[Pointer]:
    """A real taskd writes into its data folder when another board, such as one of ours, has the user's pointer."""
    pointers = map(read_pointer, (config.user_pointer, config.board_files.pointer))
    return [pointer for pointer in pointers if pointer and not pointer.embedded]


def running_taskpanel(config: Config) -> Pointer | None:
    return next(filter(Pointer.is_live, taskpanel_pointers(config)), None)


async def start_embedded(config: Config) -> Pointer:
    files, listen = config.board_files, listen_address(config)
    argv = [sys.executable, "-I", "-m", "supervisor.board", str(files.data_dir), listen.host, str(listen.port)]
    argv += [str(config.user_pointer), *(["--any-port"] if listen.any_port else [])]
    argv += [f"--shared-file={config.shared_file}", f"--kind-file={kind_file(config.root, config.primary_kind)}"]
    # It lives long, so it gets none of the user's other secrets.
    passed = ("HOME", "PATH", "LANG", "LC_ALL", "TZ", SLA_HOURS_KEY, *SLA_KEYS)
    env = {name: config.environ[name] for name in passed if name in config.environ}
    if token := configured_token(config):
        env["TASKD_TOKEN"] = token
    return await _start(argv, env, files.log, lambda: running_embedded(files))


async def start_taskpanel(config: Config, taskd: Path) -> Pointer:
    log = config.log_file.with_name("taskd-start.log")
    return await _start([str(taskd)], dict(config.environ), log, lambda: running_taskpanel(config))


async def stop_embedded(files: BoardFiles) -> bool:
    """Return whether it was running."""
    pointer = running_embedded(files)
    if pointer is None:
        return False
    for how in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(pointer.pid, how)
        with anyio.move_on_after(STOP_TIMEOUT):
            # A supervisor may start the next board at once, so a held lock alone does not mean this one.
            while is_locked(files.lock) and (read_pointer(files.pointer) or pointer).pid == pointer.pid:
                await anyio.sleep(POLL_INTERVAL)
            break
    return True


async def _start(argv: Sequence[str], env: dict[str, str], log: Path, running: Callable[[], Pointer | None]) -> Pointer:
    try:
        for folder in (log.parent.parent, log.parent):
            folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, PRIVATE_FILE), "ab") as output:
            logged = output.tell()
            process = subprocess.Popen(
                argv, cwd="/", env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
    except OSError as error:
        raise BoardUnavailable(f"Cannot start the board: {error}. Check that path.") from None
    with anyio.move_on_after(START_TIMEOUT):
        # Another command may have started the board at the same moment, and then that one will do.
        while process.poll() in (None, 0, EXIT_ALREADY_RUNNING):
            if pointer := running():
                with suppress(BoardUnavailable):
                    await health(pointer.url)
                    return pointer
            await anyio.sleep(POLL_INTERVAL)
    said = tail(log.read_bytes()[logged:].decode(errors="replace"), 1000)
    raise BoardUnavailable(f"The board did not start. {said or f'It gave no answer in {START_TIMEOUT} s; see {log}.'}")
