"""Keeping submodules in step with their pins, which are the commits that a repository records for them.

When a merge changes a pin, git does not move the submodule, and the next ``git add --all`` would then undo
the merge. Nothing here goes to the network.
"""

from pathlib import Path

from supervisor.workspace.git import ask_git, git, readable, try_git
from supervisor.workspace.moving import move_checkout
from supervisor.workspace.repository import WORKTREES, find_commit, operation_under_way
from supervisor.workspace.worktrees import submodules
from supervisor.workspace.worktrees.submodules import LAST_PIN, SHARED_REFS
from supervisor.workspace.worktrees.worktree import Worktree

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")


async def update_to_pins(worktree: Worktree, checkout: Path) -> list[Path]:
    """Check out the new pin in each submodule that is still at its old one. Return those where that fails."""
    behind = []
    for inner, pin in (await submodules.pinned(checkout)).items():
        last_pin = await ask_git(inner, "config", "--local", "--get", LAST_PIN)
        is_left_behind = pin != last_pin == await find_commit(inner, "HEAD")
        if is_left_behind:
            is_foreign = not await find_commit(inner, pin)
            if not await _check_out(inner, pin, _copies(worktree.root, inner.relative_to(worktree.path))):
                behind.append(inner)
                continue
            if is_foreign:
                await git(inner, "update-ref", f"{SHARED_REFS}/{pin}", pin)
            await git(inner, "config", "--local", LAST_PIN, pin)
        behind += await update_to_pins(worktree, inner)
    return behind


async def record_pins(checkout: Path) -> None:
    """Note each submodule's pin in its configuration. Call this after staging, when each submodule is at its pin.

    If a submodule and its pin differ later, the note tells which of the two has moved.
    """
    for inner, pin in (await submodules.pinned(checkout)).items():
        await git(inner, "config", "--local", LAST_PIN, pin)
        await record_pins(inner)


async def save_in_users_copy(worktree: Worktree, inner: Path) -> str | None:
    """Put a submodule's commit on a branch in the user's copy of it, and return the branch, or None on failure."""
    users, commit = worktree.root / inner.relative_to(worktree.path), await find_commit(inner, "HEAD")
    if not (commit and (users / ".git").exists()):
        return None
    # Never force the branch: the card's earlier commits may pin what it holds, or the user may have added to it.
    for branch in (worktree.branch, f"{worktree.branch}-{commit[:12]}"):
        if (await try_git(users, *_FETCH, str(inner), f"{commit}:refs/heads/{branch}")).ok:
            await git(inner, "update-ref", f"{SHARED_REFS}/{commit}", commit)
            return branch
    return None


async def update_users_submodules(
    root: Path, checkout: Path | None, before: str, after: str, inside: Path = Path()
) -> list[str]:
    """Move the user's submodules to their new pins after a branch has moved. Return what the user must still do.

    ``checkout`` is where that branch is checked out. If it is None, no submodule moves.
    """
    notes = []
    for path, (old, new) in (await submodules.moved((checkout or root) / inside, before, after)).items():
        place, name = inside / path, readable(str(inside / path))
        copies = _copies(root, place)
        if holder := await _copy_with_unpushed(copies, new):
            notes.append(f"The submodule {name} is pinned to {new[:12]}, which is on no remote. Push it from {holder}.")
        if not checkout:
            continue
        at = await find_commit(checkout / place, "HEAD") if (checkout / place / ".git").exists() else None
        if old and (at == new or (at == old and await _check_out(checkout / place, new, copies))):
            notes += await update_users_submodules(root, checkout, old, new, place)
        elif at != new and (at or not old):
            notes.append(f"Your submodule {name} is not at its new pin. Run: git submodule update --init --recursive")
    return notes


def _copies(root: Path, place: Path) -> list[Path]:
    """List the copies of a submodule: first in the user's checkout, then in the worktrees of cards."""
    trees = (root, *sorted(root.glob(f"{WORKTREES}/[!.]*")))
    return [tree / place for tree in trees if (tree / place / ".git").exists()]


async def _copy_with_unpushed(copies: list[Path], commit: str) -> str | None:
    for copy in copies:
        # A live run can write that copy's settings, and so the command with which git would fetch what is missing.
        unpushed = ("-1", "--ignore-missing", commit, "--not", "--remotes", "--tags", "--")
        if await git(copy, "rev-list", *unpushed, env={"GIT_ALLOW_PROTOCOL": "none"}):
            return readable(str(copy))
    return None


async def _check_out(inner: Path, commit: str, copies: list[Path]) -> bool:
    # Git would not refuse the checkout. It would drop an unfinished merge, or continue a rebase from the wrong commit.
    if await operation_under_way(inner):
        return False
    for copy in copies:
        if await find_commit(inner, commit):
            break
        await try_git(inner, *_FETCH, str(copy), commit)
    if not await find_commit(inner, commit):
        return False
    gently = ("--quiet", "--detach", "--no-overwrite-ignore")
    return (await move_checkout(inner, commit, "checkout", *gently, commit, "--")).ok
