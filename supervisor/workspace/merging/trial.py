"""Trying a merge with no checkout, and with nothing written to the repository."""

import tempfile
from pathlib import Path

from supervisor.workspace.git import file_errors, readable, records, try_git
from supervisor.workspace.repository import common_dir

TIMEOUT = 20


async def trial_conflicts(root: Path, one: str, other: str) -> list[str] | None:
    """The files in which the two commits conflict, or None if git cannot say, as one before 2.38 cannot."""
    objects = str(await common_dir(root) / "objects").replace("\\", "\\\\").replace('"', '\\"')
    with file_errors("Cannot make a temporary folder"), tempfile.TemporaryDirectory() as folder:
        env = {"GIT_OBJECT_DIRECTORY": folder, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{objects}"'}
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        answer = await try_git(root, "merge-tree", *options, one, other, env=env, timeout=TIMEOUT)
    found = records(answer.output)  # the merged tree comes first
    return list(map(readable, found[1:])) if found and answer.exit_code in (0, 1) else None
