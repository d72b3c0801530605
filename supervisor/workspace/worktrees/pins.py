"""Keeping submodules in step with their pins, which are the commits that a repository records for them.

Git moves no submodule when a merge moves its pin, and the next ``git add --all`` would then undo the merge. Nothing
here goes to the network.
"""

from pathlib import Path

import anyio

from supervisor.workspace.git import git, readable, try_git
from supervisor.workspace.repository import WORKTREES, find_commit, unfinished_operation
from supervisor.workspace.worktrees import submodules
from supervisor.workspace.worktrees.submodules import ELSEWHERE, LAST_PIN
from supervisor.workspace.worktrees.worktree import Worktree

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")


async def catch_up(worktree: Worktree, checkout: Path) -> list[Path]:
    """Move each submodule whose pin has moved without it, and return those that cannot follow."""
    behind = []
    for inner, pin in (await submodules.pinned(checkout)).items():
        last_pin = (await try_git(inner, "config", "--local", "--get", LAST_PIN)).output
        is_left_behind = pin != last_pin == await find_commit(inner, "HEAD")
        if is_left_behind:
            is_foreign = not await find_commit(inner, pin)
            if not await _check_out(inner, pin, _copies(worktree.root, inner.relative_to(worktree.path))):
                behind.append(inner)
                continue
            if is_foreign:
                await git(inner, "update-ref", f"{ELSEWHERE}/{pin}", pin)
            await git(inner, "config", "--local", LAST_PIN, pin)
        behind += await catch_up(worktree, inner)
    return behind


async def remember(checkout: Path) -> None:
    """Once all is staged, each submodule is at its pin. If it is elsewhere later, this tells which of the two moved."""
    for inner, pin in (await submodules.pinned(checkout)).items():
        await git(inner, "config", "--local", LAST_PIN, pin)
        await remember(inner)


async def hand_over(worktree: Worktree, inner: Path) -> str | None:
    """Put a submodule's commit on a branch in the user's copy of it, if there is a copy, and return that branch."""
    users, commit = worktree.root / inner.relative_to(worktree.path), await find_commit(inner, "HEAD")
    if not (commit and (users / ".git").exists()):
        return None
    # Never by force: the card's earlier commits may pin what the branch holds, or the user may have added to it.
    for branch in (worktree.branch, f"{worktree.branch}-{commit[:12]}"):
        if (await try_git(users, *_FETCH, str(inner), f"{commit}:refs/heads/{branch}")).ok:
            await git(inner, "update-ref", f"{ELSEWHERE}/{commit}", commit)
            return branch
    return None


async def follow(root: Path, checkout: Path | None, before: str, after: str, inside: Path = Path()) -> list[str]:
    """Bring a user's submodules along with a branch, if it is checked out. Return what is left for the user to do."""
    notes = []
    for path, (old, new) in (await submodules.moved((checkout or root) / inside, before, after)).items():
        place, name = inside / path, readable(str(inside / path))
        copies = _copies(root, place)
        if holder := await _sole_holder(copies, new):
            notes.append(f"The submodule {name} is pinned to {new[:12]}, which is on no remote. Push it from {holder}.")
        if not checkout:
            continue
        at = await find_commit(checkout / place, "HEAD") if (checkout / place / ".git").exists() else None
        if old and (at == new or (at == old and await _check_out(checkout / place, new, copies))):
            notes += await follow(root, checkout, old, new, place)
        elif at != new and (at or not old):
            notes.append(f"Your submodule {name} is not at its new pin. Run: git submodule update --init --recursive")
    return notes


def _copies(root: Path, place: Path) -> list[Path]:
    """A submodule in the user's checkout, and then in the worktrees of cards."""
    trees = (root, *sorted(root.glob(f"{WORKTREES}/[!.]*")))
    return [tree / place for tree in trees if (tree / place / ".git").exists()]


async def _sole_holder(copies: list[Path], commit: str) -> str | None:
    for copy in copies:
        if (await try_git(copy, "rev-list", "-1", commit, "--not", "--remotes", "--tags", "--")).output:
            return readable(str(copy))
    return None


async def _check_out(inner: Path, commit: str, copies: list[Path]) -> bool:
    # Git would not refuse: it forgets a merge, and lets a rebase go on from the wrong commit.
    if unfinished_operation(inner / await git(inner, "rev-parse", "--git-dir")):
        return False
    for copy in copies:
        if await find_commit(inner, commit):
            break
        await try_git(inner, *_FETCH, str(copy), commit)
    # Stopped halfway, it would leave files that look like somebody's edits.
    with anyio.CancelScope(shield=True):
        answer = await try_git(inner, "checkout", "--quiet", "--detach", "--no-overwrite-ignore", commit, "--")
    return answer.ok
