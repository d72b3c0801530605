"""A piece of work in a real repository, read as the worker reads it."""

import subprocess

from supervisor.evidence.reading import read_submission
from supervisor.evidence.submission import Rules
from tests.support.repositories import git, make_repository, write_files


def commit_change(root, change):
    """``change`` is a shell command, or files to write, of which None removes one."""
    if isinstance(change, str):
        subprocess.run(change, shell=True, cwd=root, check=True)
    else:
        write_files(root, {name: text for name, text in change.items() if text is not None})
        for name in (name for name, text in change.items() if text is None):
            (root / name).unlink()
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--allow-empty", "--message", "Work")


async def submit(root, base, *changes, **rules):
    make_repository(root, {"README.md": "# Shop\n", **base})
    start = git(root, "rev-parse", "HEAD")
    for change in changes:
        commit_change(root, change)
    tip = git(root, "rev-parse", "HEAD")
    return start, tip, await read_submission(root, start, tip, Rules(**rules))
