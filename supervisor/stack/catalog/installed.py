"""Asking the installed CLI for its catalog, if its help says that it can be asked."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.text import decode, printable
from supervisor.stack.catalog.documents import MAX_JSON_BYTES, parse_json
from supervisor.stack.catalog.matrix import parse_matrix
from supervisor.stack.catalog.model import Catalog

PROGRAM = "agents-inc"
TIMEOUT_SECONDS = 15.0
_JSON_FLAG = re.compile(r"(?<![\w-])--json(?![\w-])")


def ask_installed(environ: Mapping[str, str]) -> tuple[Catalog, str]:
    """Return the catalog and the command that gave it."""
    program = shutil.which(PROGRAM, path=environ.get("PATH", ""))
    if program is None:
        raise ConfigError(f"{PROGRAM} is not on PATH.")
    failures = []
    for command in ("catalog", "search"):
        if _JSON_FLAG.search(printable(_run(program, [command, "--help"], environ) or "")):
            asked = f"`{PROGRAM} {command} --json`"
            output = _run(program, [command, "--json"], environ)
            try:
                if output is None:
                    raise ConfigError(f"{asked} failed. Run it to see why.")
                return parse_matrix(parse_json(output, f"The output of {asked}"), f"The output of {asked}"), asked
            except ConfigError as error:
                failures.append(error.message)
    raise ConfigError(" ".join(failures) or f"The help of {program} lists no --json flag for `catalog` or `search`.")


def _run(program: str, arguments: list[str], environ: Mapping[str, str]) -> str | None:
    """Return what it printed, or None if it failed."""
    shown, nothing = " ".join([PROGRAM, *arguments]), subprocess.DEVNULL
    # Without this, even --help starts a detached check for updates.
    env = {**environ, "AGENTS_INC_SKIP_NEW_VERSION_CHECK": "true"}
    # A file, since a child of the CLI could hold a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [program, *arguments], env=env, stdin=nothing, stdout=output, stderr=nothing, start_new_session=True
            )
        except OSError as error:
            raise ConfigError(f"Cannot run {program}: {error.strerror}.") from None
        try:
            process.wait(TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise ConfigError(f"`{shown}` did not end within {TIMEOUT_SECONDS:g} s.") from None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        raw = output.read(MAX_JSON_BYTES + 1)
    if len(raw) > MAX_JSON_BYTES:
        raise ConfigError(f"`{shown}` printed more than the limit of {MAX_JSON_BYTES // 1024} KiB.")
    return decode(raw) if process.returncode == 0 else None
