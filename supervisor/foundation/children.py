"""Running a short command so that its caller can always end it, with every process that it has started."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import anyio
from anyio.abc import ByteSendStream, Process

GRACE = 2.0  # from SIGTERM to SIGKILL
MAX_STDERR_BYTES = 4 * 2**20
_READ_SIZE = 2**20  # at least what a pipe holds, so that one read empties it


@dataclass(frozen=True)
class Completed:
    exit_code: int | None  # None if we ended the command
    stdout: bytes
    stderr: bytes


async def run_briefly(
    argv: Sequence[str],
    *,
    timeout: float,
    cwd: Path | str | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | Path = b"",
    max_bytes: int | None = None,
    is_enough: Callable[[bytes], bool] | None = None,
    grace: float = GRACE,
    leave_background: bool = False,
    on_output: Callable[[bytes], object] | None = None,
) -> Completed:
    """Run a command until it exits or times out, then end every process that it has left.

    Only the first ``max_bytes`` of standard output are kept. ``is_enough`` sees that output whenever it grows, and can
    end the command early. A command that we end has ``grace`` seconds to clean up. With ``leave_background``, output is
    discarded and the background processes of a command that exits are left to finish. With ``on_output``, standard
    output is handed over as it comes, and none is kept. An ``OSError`` from it ends the command, and is raised.

    A command that cannot be started raises ``OSError``.
    """
    with _Capture(max_bytes, on_output) as stdout, _Capture(MAX_STDERR_BYTES) as stderr:
        out, err = (DEVNULL, DEVNULL) if leave_background else (stdout.write_end, stderr.write_end)
        with stdin.open("rb") if isinstance(stdin, Path) else nullcontext(PIPE if stdin else DEVNULL) as source:
            process = await start_in_own_session(argv, cwd=cwd, env=env, stdin=source, stdout=out, stderr=err)
        exit_code = None
        try:
            async with anyio.create_task_group() as streams:
                scope = streams.cancel_scope
                scope.deadline = anyio.current_time() + timeout
                if process.stdin and isinstance(stdin, bytes):
                    streams.start_soon(_write, process.stdin, stdin)
                streams.start_soon(stdout.read_until, is_enough, scope)
                streams.start_soon(stderr.read_until, None, scope)
                exit_code = await process.wait()
                scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                if exit_code is None:
                    await _stop(process, grace)
                elif not leave_background:
                    _signal_group(process, signal.SIGKILL)
                await process.aclose()
        return Completed(exit_code, stdout.finish(), stderr.finish())


async def start_in_own_session(argv: Sequence[str], **options: Any) -> Process:
    """Start a command in a new session, where it has no terminal to prompt on and is one process group to end."""
    # A start that was cancelled half-way would kill only the command, and nobody would know of its children.
    with anyio.CancelScope(shield=True):
        process = await anyio.open_process(argv, start_new_session=True, **options)
    return process  # noqa: RET504 - to mypy, a cancel scope may swallow an error


class _Capture(ExitStack):
    """A pipe, and what was read from it.

    With a pipe of asyncio's, the command would not count as exited while a stray child held the pipe open.
    """

    def __init__(self, max_bytes: int | None, on_output: Callable[[bytes], object] | None = None) -> None:
        super().__init__()
        self._max_bytes, self._on_output = max_bytes, on_output
        self._kept = bytearray()
        self._failure: OSError | None = None
        self._read_end, self.write_end = os.pipe()
        self.callback(os.close, self._read_end)
        self.callback(os.close, self.write_end)
        os.set_blocking(self._read_end, False)

    async def read_until(self, is_enough: Callable[[bytes], bool] | None, scope: anyio.CancelScope) -> None:
        try:
            while True:
                await anyio.wait_readable(self._read_end)
                if self._read() and is_enough and is_enough(bytes(self._kept)):
                    scope.cancel()
        except OSError as error:  # such as a full disk. Raised here, it would reach the caller inside a group
            self._failure = error
            scope.cancel()

    def finish(self) -> bytes:
        if self._failure:
            raise self._failure
        self._read()
        return bytes(self._kept)

    def _read(self) -> bool:
        """Empty the pipe, and return whether anything was kept."""
        before = len(self._kept)
        with suppress(BlockingIOError):
            chunk = os.read(self._read_end, _READ_SIZE)
            if self._on_output:
                self._on_output(chunk)
            else:
                self._kept += chunk if self._max_bytes is None else chunk[: self._max_bytes - before]
        return len(self._kept) > before


async def _write(stream: ByteSendStream, data: bytes) -> None:
    with suppress(anyio.BrokenResourceError, OSError):  # the command need not read its input
        await stream.send(data)
        await stream.aclose()


async def _stop(process: Process, grace: float) -> None:
    import psutil  # here, because it is slow to load and most commands exit by themselves

    # Agents start their commands in sessions of their own, so ending the group is not enough.
    descendants = []
    with suppress(psutil.Error, OSError, SystemError):  # on macOS, psutil may raise any of these
        descendants = psutil.Process(process.pid).children(recursive=True) if process.returncode is None else []
    # SIGTERM comes first so that the command can clean up. Git, for one, removes its lock files.
    _signal_group(process, signal.SIGTERM)
    with anyio.move_on_after(grace):
        await process.wait()
    _signal_group(process, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()


def _signal_group(process: Process, signal_number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal_number)
