"""Asking the installed CLI for its catalog, if its help says that it can be asked."""

import re
import shutil
from collections.abc import Mapping
from functools import partial

import anyio

from supervisor.foundation.children import run_briefly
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
    shown = " ".join([PROGRAM, *arguments])
    # Without this, even --help starts a detached check for updates.
    env = {**environ, "AGENTS_INC_SKIP_NEW_VERSION_CHECK": "true"}
    run = partial(run_briefly, timeout=TIMEOUT_SECONDS, env=env, max_bytes=MAX_JSON_BYTES + 1, grace=0)
    try:
        done = anyio.run(run, [program, *arguments])
    except OSError as error:
        raise ConfigError(f"Cannot run {program}: {error.strerror}.") from None
    if done.exit_code is None:
        raise ConfigError(f"`{shown}` did not end within {TIMEOUT_SECONDS:g} s.")
    if len(done.stdout) > MAX_JSON_BYTES:
        raise ConfigError(f"`{shown}` printed more than the limit of {MAX_JSON_BYTES // 1024} KiB.")
    return decode(done.stdout) if done.exit_code == 0 else None
