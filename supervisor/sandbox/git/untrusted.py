"""Making a git folder that a run could write safe for a git outside the sandbox."""

import os
from pathlib import Path

from supervisor.workspace.worktrees.worktree import delete_path

NO_HEAD = b"ref: refs/heads/not-shown\n"  # a git folder needs a HEAD, and a run is not shown the real one
# Each makes git read another repository, or other settings.
_POINTERS = ("commondir", "config.worktree", "objects/info/alternates", "objects/info/http-alternates")


def remove_pointers(git_dir: Path) -> None:
    """Remove all that leads out of the folder, and the locks of any git that was killed in it."""
    pending = [git_dir]
    while pending:
        (folder := pending.pop()).chmod(0o700)
        for entry in os.scandir(folder):
            if entry.is_dir(follow_symlinks=False):
                pending.append(Path(entry.path))
            elif not entry.is_file(follow_symlinks=False) or entry.name.endswith(".lock"):
                os.unlink(entry.path)
    for name in _POINTERS:
        if os.path.lexists(git_dir / name):
            delete_path(git_dir / name)


def replace_file(path: Path, content: bytes) -> None:
    """Write the file, whatever the run has left there or in place of its folders. Call ``remove_pointers`` first."""
    if not path.parent.is_dir():
        for parent in filter(Path.is_file, reversed(path.parents)):
            parent.unlink()
        path.parent.mkdir(parents=True)
    delete_path(path)
    path.write_bytes(content)
