"""Landing: merging a card's work into its target branch, and cleaning up afterwards."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from supervisor.workspace.git import WorkspaceError, ask_git, git, try_git
from supervisor.workspace.merging.branches import checkout_of, fast_forward, repair_checkout
from supervisor.workspace.merging.changes import changes
from supervisor.workspace.merging.merge import merge_into_target, squash
from supervisor.workspace.merging.merge_detection import changed_paths, is_landed, within_limit
from supervisor.workspace.merging.stacking import is_foreign, replay
from supervisor.workspace.repository import base_commit, find_commit, is_ancestor, only_joins
from supervisor.workspace.worktrees import pins, submodules
from supervisor.workspace.worktrees.worktree import (
    Worktree,
    create_scratch,
    discard_scratch,
    remove,
    worktree_list_lock,
)


class OtherChanges(WorkspaceError):
    """Replayed on the target, the commits make other changes than they did where they were."""


async def merge_for_landing(
    scratch: Worktree,
    target: str,
    start: str,
    tip: str,
    message: str,
    *,
    env: Mapping[str, str],
    earlier_starts: Sequence[str] = (),
    has_scratch: bool = False,
) -> str:
    """Return the commit that adds ``start..tip`` to ``target`` and nothing else, checked out in ``scratch``.

    No branch moves. A merge would also bring whatever lies behind ``start``, so where the target lacks that, the
    commits are replayed. The same goes for ``earlier_starts``, from which the branch has moved on by a merge.
    With ``has_scratch``, that worktree is at ``target`` already, which spares a checkout.
    """
    root = scratch.root
    target, start, tip = [await base_commit(root, ref) for ref in (target, start, tip)]
    if not has_scratch:
        await create_scratch(scratch, target)
    try:
        if await is_landed(root, start, tip, target):
            return target
        for earlier in earlier_starts:
            if await is_foreign(root, earlier, tip, target):
                # Its commits lie among the card's own, so only their sum can be taken.
                return await _if_unchanged(root, start, tip, target, await squash(scratch, start, tip, message, env))
        if await ask_git(root, "merge-base", "--all", tip, target) == start:
            return await merge_into_target(scratch, tip, message, target, env)
        if await only_joins(root, start, target) and await only_joins(root, start, tip):
            merged = await merge_into_target(scratch, tip, message, target, env)
            # A merge commit can hold changes of its own, which no list of commits shows.
            if await changes(root, target, merged) <= await changes(root, start, tip):
                return merged
        return await replay_for_landing(scratch, target, start, tip, env=env)
    except WorkspaceError:
        await discard_scratch(scratch)
        raise


async def replay_for_landing(scratch: Worktree, target: str, start: str, tip: str, *, env: Mapping[str, str]) -> str:
    """Replay ``start..tip`` on ``target`` in ``scratch``, and return the new tip if the changes are still the same."""
    await scratch.git("reset", "--quiet", "--hard", target)
    return await _if_unchanged(scratch.root, start, tip, target, await replay(scratch, start, tip, env))


async def _if_unchanged(root: Path, start: str, tip: str, target: str, replayed: str) -> str:
    if await changes(root, target, replayed) != await changes(root, start, tip):
        raise OtherChanges(f"Replayed on {target[:12]}, the work makes other changes.")
    return replayed


async def meets_users_edits(root: Path, branch: str, start: str, tip: str) -> bool:
    """Whether the branch's checkout has an uncommitted, untracked or ignored file in the work's way."""
    if not ((checkout := await checkout_of(root, branch)) and (paths := await changed_paths(root, start, tip))):
        return False
    folders = {parent for path in paths for parent in Path(path).parents}
    paths += [str(each) for each in folders if (checkout / each).is_symlink() or (checkout / each).is_file()]
    listing = ("status", "--porcelain", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
    return bool(await git(checkout, *listing, "--", *within_limit(paths), max_bytes=1))


async def move_target(root: Path, branch: str, expected: str, commit: str) -> bool:
    """Move the branch from ``expected`` to ``commit``, and return whether it now contains ``commit``.

    False means that somebody else has moved the branch, so the caller must merge again.
    """
    ref = f"refs/heads/{branch}"
    await repair_checkout(root)
    if await base_commit(root, ref) == expected != commit:
        try:
            await fast_forward(root, branch, commit)
        except WorkspaceError:
            if await find_commit(root, ref) == expected:
                raise
    return await is_ancestor(root, commit, ref)


async def bring_submodules(root: Path, branch: str, before: str, after: str) -> list[str]:
    """Update the user's submodules after a landing, and return what the user must still do.

    Errors are ignored, because the landing has already happened and must not be reported as failed.
    """
    with suppress(WorkspaceError):
        if await submodules.moved(root, before, after):
            return await pins.update_users_submodules(root, await checkout_of(root, branch), before, after)
    return []


async def retire(worktree: Worktree, target: str, *, env: Mapping[str, str]) -> bool:
    """Remove the worktree and the branch, each only if that loses no work. Return whether the worktree is gone."""
    if not await remove(worktree, env=env):
        return False
    root = worktree.root
    tip = await find_commit(root, worktree.ref)
    if tip and target not in (worktree.branch, worktree.ref) and await is_ancestor(root, tip, target):
        async with worktree_list_lock(root):
            # Git refuses a branch that is checked out or being rebased, and such a branch is kept.
            await try_git(root, "branch", "--delete", "--force", "--", worktree.branch)
    return True
