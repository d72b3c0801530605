"""Running the machine's own service tools."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from units.service import ServiceError

Completed = subprocess.CompletedProcess[bytes]
TIMEOUT = 30.0


@dataclass(frozen=True)
class Host:
    home: Path
    environ: Mapping[str, str] = field(repr=False)

    def has(self, program: str) -> bool:
        return self._find(program) is not None

    def run(self, *argv: str, input: bytes | None = None, timeout: float = TIMEOUT) -> Completed:
        """The exit code is the caller's to judge. Messages come in the C locale, so that they can be matched."""
        program = self._find(argv[0])
        if program is None:
            raise ServiceError(f"{argv[0]} is not on PATH. Install it, or choose another scheduler with --scheduler.")
        try:
            return subprocess.run(
                argv,
                executable=program,
                env={**self.environ, "LC_ALL": "C"},
                input=input or b"",
                capture_output=True,
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise ServiceError(
                f"`{shlex.join(argv)}` gave no answer in {timeout:g} s. Run it by hand to see what it waits for."
            ) from None
        except OSError as error:
            raise ServiceError(f"Cannot run {program}: {error.strerror}. Repair or reinstall it.") from error

    def _find(self, program: str) -> str | None:
        return shutil.which(program, path=self.environ.get("PATH", os.defpath))


def describe_failure(done: Completed) -> str:
    said = " ".join((done.stderr or done.stdout).decode(errors="replace").split()).rstrip(".")
    return f"`{shlex.join(done.args)}` exited {done.returncode}" + (f" ({said})" if said else "")


def require_success(done: Completed, remedy: str) -> None:
    if done.returncode:
        raise ServiceError(f"{describe_failure(done)}. {remedy}")
