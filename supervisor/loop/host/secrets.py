"""The user's own secret values: those in a project's ``copy`` files, and those that AGENT_ENV names."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

import anyio

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.secrecy import secrets_among, secrets_in
from supervisor.foundation.text import decode
from supervisor.loop.host.projects import project_of
from supervisor.workspace import trees
from supervisor.workspace.git import readable
from supervisor.workspace.worktrees.excluded import files_to_copy

MAX_FILES = 200
MAX_FILE_BYTES = 64 * 1024
REMEMBERED = 16

_in_base: dict[tuple[str, str, frozenset[str]], set[str]] = {}  # a search reads the whole base


async def own_secrets(config: Config, job: JobRecord) -> dict[str, str]:
    """Each value, with where it is from."""
    patterns = job.recipe.copy
    with suppress(MeerkatError):
        patterns += project.copy if (project := project_of(config, job)) else ()
    named = [pair for kind in config.kinds.values() for pair in kind.named_variables().items()]
    found = {line: name for name, value in named for line in secrets_among((name, each) for each in value.splitlines())}
    if patterns:
        root = Path(job.spec.checkout.repository or job.spec.checkout.folder)
        found |= await anyio.to_thread.run_sync(_in_files, root, list(dict.fromkeys(patterns)))
    return found


async def secrets_to_hide(config: Config, job: JobRecord | None) -> set[str]:
    """Those that the base lacks. Hiding a password such as "postgres" would garble the project's own words."""
    if job is None or not (values := frozenset(await own_secrets(config, job))):
        return set()
    root, base = job.spec.checkout.repository, job.spec.checkout.base
    if not (root and base):
        return set(values)
    if (known := _in_base.get((root, base, values))) is None:
        try:
            known = _in_base[root, base, values] = await trees.found_in(Path(root), base, values)
        except MeerkatError:
            return set(values)
        if len(_in_base) > REMEMBERED:
            del _in_base[next(iter(_in_base))]
    return set(values - known)


def _in_files(root: Path, patterns: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    with suppress(MeerkatError):  # a pattern that is not allowed stops the card before any run
        for path in islice(files_to_copy(root, patterns), MAX_FILES):
            with suppress(OSError), path.open("rb") as file:
                names = secrets_in(decode(file.read(MAX_FILE_BYTES)))
                found |= {value: f"{name} in {readable(str(path.relative_to(root)))}" for value, name in names.items()}
    return {value: origin for value, origin in found.items() if "\0" not in value}
