"""Moving a branch that somebody may have checked out."""

import os
from collections.abc import Mapping
from pathlib import Path

import anyio

from supervisor.workspace.git import WorkspaceError, git, try_git
from supervisor.workspace.repository import common_dir, current_branch, unfinished_operation
from supervisor.workspace.worktrees.worktree import THIS_CHECKOUT, worktree_list_lock

# During a rebase or a bisect HEAD is detached. These files name the branch that git returns to afterwards.
_RETURNS_TO = {"rebase-merge/head-name": "rebase", "rebase-apply/head-name": "rebase", "BISECT_START": "bisect"}


async def fast_forward(root: Path, branch: str, commit: str) -> None:
    """Move a branch forward to ``commit``.

    If the branch is checked out, its files are updated too. Otherwise the user's next commit would undo the move.
    """
    checkout = await checkout_of(root, branch)
    if not checkout:
        await move_unused_branch(root, branch, commit)
        return
    own_dir = checkout / await git(checkout, *THIS_CHECKOUT, "rev-parse", "--absolute-git-dir")
    if operation := unfinished_operation(own_dir):
        raise _busy_error(branch, operation, checkout)
    # Git would notice these two locks only after it has changed the files.
    for lock in (own_dir / "HEAD.lock", await common_dir(root) / f"refs/heads/{branch}.lock"):
        if lock.exists():
            raise WorkspaceError(f"Cannot move {branch} while {lock} exists. If no git is running, delete that file.")
    careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--quiet")
    # A merge that was stopped halfway would leave files that look like the user's own edits.
    with anyio.CancelScope(shield=True):
        answer = await try_git(checkout, *THIS_CHECKOUT, "merge", *careful, commit)
    if not answer.ok:
        raise WorkspaceError(
            f"Cannot move {branch}, which is checked out in {checkout}. Git said: {answer.complaint}\n"
            "Commit, stash or move what is in the way there, or switch to another branch."
        )


async def move_unused_branch(root: Path, branch: str, source: str, env: Mapping[str, str] | None = None) -> None:
    """Move a branch that is checked out nowhere. It only moves forward, unless ``source`` starts with a plus."""
    ref = f"refs/heads/{branch}"
    # We check this ourselves, because older versions of `git fetch` overlook other worktrees and rebases.
    if checkout := await checkout_of(root, branch):
        raise WorkspaceError(f"Cannot move {branch}, which is checked out in {checkout}. Switch away from it there.")
    async with worktree_list_lock(root) as common:
        for own_dir in (common, *common.glob("worktrees/*")):
            for marker, operation in _RETURNS_TO.items():
                if (file := own_dir / marker).is_file() and os.fsdecode(file.read_bytes()).strip() in (branch, ref):
                    raise _busy_error(branch, operation, root if own_dir == common else f"the worktree {own_dir.name}")
        alone = ("--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")
        await git(root, "fetch", *alone, ".", f"{source}:{ref}", env=env)


async def checkout_of(root: Path, branch: str) -> Path | None:
    """Find the folder where ``branch`` is checked out, if there is one."""
    # Git lists a wrong path for a main checkout whose git directory is elsewhere, as a submodule's is.
    if await current_branch(root) == branch:
        return root
    async with worktree_list_lock(root):
        path = await git(root, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    return Path(path) if path else None


def _busy_error(branch: str, operation: str, place: Path | str) -> WorkspaceError:
    return WorkspaceError(f"Cannot move {branch} while a git {operation} is under way in {place}. Finish or abort it.")
