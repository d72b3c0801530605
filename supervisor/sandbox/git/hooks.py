"""The hooks of a run's private git folder: copies of the repository's, and those that the job's set-up installed.

A set-up such as husky's or pre-commit's installs hooks in a folder that is thrown away, so they are kept apart. Only
confined runs ever get them.
"""

import filecmp
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from supervisor.sandbox.git.settings import Setting
from supervisor.sandbox.git.untrusted import remove_pointers
from supervisor.sandbox.place import Place
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.worktrees.worktree import Worktree, delete_path

MAX_SETTINGS_BYTES = 2**20
_HOOKS_PATH = re.compile(rb'^\s*hookspath = "?([\w./-]+)"?$', re.IGNORECASE | re.MULTILINE)


def copy_followed(source: Path, target: Path) -> None:
    """Copy a folder with whatever its links lead to. A hook is often a link into the user's checkout."""

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name.endswith(".sample") or not os.path.exists(f"{folder}/{name}")]

    with suppress(FileNotFoundError):
        shutil.copytree(source, target, ignore=left_out, dirs_exist_ok=True)


def installed_settings(place: Place) -> list[Setting]:
    file = place.installed_hooks / "path"
    return [Setting("core.hookspath", file.read_text())] if file.exists() else []


def keep_installed(place: Place, worktree: Worktree) -> None:
    private, real = place.throw_away_repository / ".git", GitDirs.at(worktree.root / ".git").common
    if not private.is_dir():
        return
    remove_pointers(private)
    delete_path(place.installed_hooks)
    (place.installed_hooks / "files").mkdir(parents=True)
    for hook in filter(Path.is_file, private.glob("hooks/*")):
        if not ((users := real / "hooks" / hook.name).is_file() and filecmp.cmp(hook, users, shallow=False)):
            shutil.copy2(hook, place.installed_hooks / "files")
    with suppress(OSError), (private / "config").open("rb") as file:
        if paths := _HOOKS_PATH.findall(file.read(MAX_SETTINGS_BYTES)):
            (place.installed_hooks / "path").write_bytes(paths[-1])
