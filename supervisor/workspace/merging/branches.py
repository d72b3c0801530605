"""Moving a branch that somebody may have checked out."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from supervisor.workspace.git import WorkspaceError, git
from supervisor.workspace.locks import GitDirs, clear_after_cut_off_writes
from supervisor.workspace.moving import RECORD, move_checkout, undo_cut_off_move
from supervisor.workspace.repository import current_branch, operation_under_way
from supervisor.workspace.worktrees.worktree import worktree_list_lock

# During a rebase or a bisect HEAD is detached. These files name the branch that git returns to afterwards.
_RETURNS_TO = {"rebase-merge/head-name": "rebase", "rebase-apply/head-name": "rebase", "BISECT_START": "bisect"}


async def fast_forward(root: Path, branch: str, commit: str) -> None:
    """Move a branch forward to ``commit``.

    If the branch is checked out, its files are updated too. Otherwise the user's next commit would undo the move.
    """
    await repair_checkout(root)
    checkout = await checkout_of(root, branch)
    if not checkout:
        await move_unused_branch(root, branch, commit)
        return
    if operation := await operation_under_way(checkout):
        raise _busy_error(branch, operation, checkout)
    # Git would notice most of these locks only after it has changed the files.
    dirs = GitDirs.at(checkout / ".git")
    for lock in (dirs.own / "index.lock", dirs.own / "HEAD.lock", dirs.common / f"refs/heads/{branch}.lock"):
        if lock.exists():
            raise WorkspaceError(f"Cannot move {branch} while {lock} exists. If no git is running, delete that file.")
    # The commit is Meerkat's own making, and is trusted because it was accepted, whether or not it is signed.
    careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--no-verify-signatures")
    answer = await move_checkout(checkout, commit, "merge", *careful, "--quiet", commit)
    if not answer.ok:
        is_in_the_way = re.search("would be (overwritten|removed)|would lose untracked", answer.complaint)
        advice = "Commit, stash or move what is in the way" if is_in_the_way else "Fix that"
        raise WorkspaceError(
            f"Cannot move {branch}, which is checked out in {checkout}. Git said: {answer.complaint}\n"
            f"{advice} there, or switch to another branch."
        )


async def repair_checkout(root: Path) -> None:
    """Put each checkout whose fast-forward was cut off back in step with its branch, and keep the user's own edits.

    If there is nothing to repair, no git is started.
    """
    if not (dirs := GitDirs.of(root)):
        return
    await clear_after_cut_off_writes(dirs.common)
    for record in (*dirs.common.glob(RECORD), *dirs.common.glob(f"worktrees/*/{RECORD}")):
        if record.parent == dirs.own:
            await undo_cut_off_move(root)
        elif record.parent == dirs.common:
            await undo_cut_off_move(dirs.common.parent)
        else:
            pointer = os.fsdecode(record.with_name("gitdir").read_bytes()).removesuffix("\n")
            await undo_cut_off_move((record.parent / pointer).parent.resolve())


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
