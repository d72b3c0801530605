"""Combining commits in a scratch worktree, where a failure costs nothing."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from supervisor.workspace.git import WorkspaceError, listed
from supervisor.workspace.merging.merge_detection import changed_paths
from supervisor.workspace.repository import fork_point, is_ancestor
from supervisor.workspace.worktrees.commit import SIGNING_TIMEOUT, check_signing, head
from supervisor.workspace.worktrees.worktree import Worktree, create_scratch, discard_scratch, unmerged_paths


class Conflict(WorkspaceError):
    """The work conflicts with the commit ``onto`` in ``paths``. With no ``paths``, uncommitted work is in the way."""

    def __init__(self, paths: Sequence[str], onto: str) -> None:
        self.paths = tuple(paths)
        self.onto = onto
        super().__init__(
            f"The work conflicts with {onto[:12]} in {listed(paths)}. Merge that commit and resolve the conflicts."
            if paths
            else f"Uncommitted work is in the way of {onto[:12]}. Commit it on the card's branch, then merge."
        )


@asynccontextmanager
async def temporary(scratch: Worktree, commit: str) -> AsyncIterator[Worktree]:
    await create_scratch(scratch, commit)
    try:
        yield scratch
    finally:
        await discard_scratch(scratch)


async def conflicts_between(scratch: Worktree, commit: str, other: str, env: Mapping[str, str]) -> tuple[str, ...]:
    """The files in which the two conflict. Nothing is checked out unless both have changed one file."""
    root, fork = scratch.root, await fork_point(scratch.root, commit, other)
    if fork and set(await changed_paths(root, fork, commit)).intersection(await changed_paths(root, fork, other)):
        try:
            async with temporary(scratch, commit):
                await join(scratch, [other], env)
        except Conflict as conflict:
            return conflict.paths
    return ()


async def merge(scratch: Worktree, commit: str, message: str, onto: str, env: Mapping[str, str]) -> str:
    """Fast-forward, or else make a merge commit that is signed if the repository signs."""
    if not await is_ancestor(scratch.root, await head(scratch), commit):
        await check_signing(scratch, env=env, timeout=SIGNING_TIMEOUT, inherit=True)
    await _merge(scratch, onto, env, "--message", message, commit)
    return await head(scratch)


async def merge_into_target(scratch: Worktree, commit: str, message: str, target: str, env: Mapping[str, str]) -> str:
    """``merge``, but with no fast-forward that would take ``target`` out of `git log --first-parent`."""
    line = await scratch.git("rev-list", "--first-parent", "--parents", f"{target}..{commit}", "--")
    is_straight = line.rpartition("\n")[2].split()[1:2] == [target]
    if not is_straight:
        await check_signing(scratch, env=env, timeout=SIGNING_TIMEOUT, inherit=True)
    await _merge(scratch, target, env, "--ff" if is_straight else "--no-ff", "--message", message, commit)
    return await head(scratch)


async def join(scratch: Worktree, commits: Sequence[str], env: Mapping[str, str]) -> str:
    """Merge the commits that a card builds on, and return the result.

    Dates come from the merged commits and not from the clock, so that a second attempt makes the very same commit.
    """
    for commit in commits:
        dates = await scratch.git("log", "--no-walk", "--no-show-signature", "--format=%ct", "HEAD", commit, "--")
        date = f"@{max(map(int, dates.split()))} +0000"
        fixed_dates = {**env, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        message = f"Merge {commit[:12]} to build on it"
        await _merge(scratch, commit, fixed_dates, "--no-gpg-sign", "--message", message, commit)
    return await head(scratch)


async def squash(scratch: Worktree, start: str, tip: str, message: str, env: Mapping[str, str]) -> str:
    """Add the changes from ``start`` to ``tip`` as one commit, unless they change nothing here."""
    onto = await head(scratch)
    changes = await scratch.git("commit-tree", "-p", start, "-m", message, f"{tip}^{{tree}}", env=env)
    await _combine(scratch, onto, env, "cherry-pick", "--no-commit", changes)
    if await scratch.git("write-tree") != await scratch.git("rev-parse", "HEAD^{tree}"):
        await check_signing(scratch, env=env, timeout=SIGNING_TIMEOUT, inherit=True)
        await scratch.git("commit", "--quiet", "--cleanup=whitespace", "--message", message, env=env)
    return await head(scratch)


async def _merge(scratch: Worktree, onto: str, env: Mapping[str, str], *args: str) -> None:
    unattended = ("--ff", "--no-edit", "--no-log", "--cleanup=whitespace", "--no-verify-signatures", "--no-autostash")
    await _combine(scratch, onto, env, "merge", *unattended, *args)


async def _combine(scratch: Worktree, onto: str, env: Mapping[str, str], *command: str) -> None:
    answer = await scratch.try_git(*command, env=env)
    if answer.ok:
        return
    if paths := await unmerged_paths(scratch):
        raise Conflict(paths, onto)
    raise WorkspaceError(
        f"Cannot combine the work with {onto[:12]} in {scratch.root}: {answer.complaint or answer.output}\n"
        "Fix that, then try again."
    )
