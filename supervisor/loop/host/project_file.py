"""A project with what its ``meerkat.toml`` shares. That is read from the base, never from a card's branch."""

import os
from pathlib import Path

from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.project_file import FILE_NAME, INVALID, Shared, read_project_file, with_shared
from supervisor.foundation.projects import Project
from supervisor.foundation.text import decode
from supervisor.workspace import trees
from supervisor.workspace.worktrees.excluded import check_pattern

_read: dict[Path, tuple[str, str | None]] = {}  # by folder: the last base, and its file's text


async def shared_at(root: Path, folder: Path, base: str) -> Shared:
    path = (folder.relative_to(root) / FILE_NAME).as_posix()
    if _read.get(folder, ("",))[0] != base:
        is_there = await trees.listing(root, "ls-tree", "--name-only", base, "--", path)  # this raises, if git fails
        _read[folder] = (base, await trees.read_file(root, base, path) if is_there else None)
    if (text := _read[folder][1]) is None:
        return {}
    shared = read_project_file(decode(os.fsencode(text)), where := f"{root / path} at {base[:10]}")
    try:
        for pattern in shared.get("copy", ()):
            check_pattern(pattern)
    except MeerkatError as error:
        raise ConfigError(f"{where}, in copy: {error.message}", code=INVALID, remedy="meerkat project list") from None
    return shared


async def project_at(project: Project, root: Path, folder: Path, base: str) -> Project:
    return with_shared(project, await shared_at(root, folder, base))
