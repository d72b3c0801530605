"""Running a program for a limited time, and leaving nothing of it behind."""

import os
import signal
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import anyio
import psutil

from supervisor.foundation.children import start_in_own_session

POLL_INTERVAL = 0.25
LONGEST_OUTPUT = 4 * 2**20


@dataclass(frozen=True)
class Output:
    exit_code: int | None  # None: we ended it
    stdout: str
    stderr: str

    @property
    def last_words(self) -> str:
        return "\n".join((self.stderr.strip() or self.stdout.strip() or "nothing").splitlines()[-5:])


async def run(
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: str,
    timeout: float,
    *,
    stdin: str = "",
    is_enough: Callable[[str], bool] | None = None,
) -> Output:
    """``is_enough`` sees the output so far, and may end the program early."""
    # Files and not pipes, which a stray child could hold open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin.encode())
        given.seek(0)
        process = await start_in_own_session(argv, stdin=given, stdout=out, stderr=err, cwd=cwd, env=env)
        try:
            with anyio.move_on_after(timeout):
                while process.returncode is None and not (is_enough and is_enough(_read(out))):
                    with anyio.move_on_after(POLL_INTERVAL):
                        await process.wait()
            return Output(process.returncode, _read(out), _read(err))
        finally:
            _end(process.pid, is_alive=process.returncode is None)
            with anyio.move_on_after(2, shield=True):
                await process.wait()


def _read(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), LONGEST_OUTPUT, 0).decode(errors="replace")


def _end(pid: int, *, is_alive: bool) -> None:
    """Agents start their commands in sessions of their own, so the group alone is not enough."""
    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True) if is_alive else []
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
