"""Stacked cards: moving a card's branch when the work that it builds on changes.

A card's *start* is the commit that its own work begins at. The diff from there must show only that card's work.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from supervisor.workspace.git import THIS_CHECKOUT, WorkspaceError, ask_git, git, listed
from supervisor.workspace.merging.branches import move_unused_branch
from supervisor.workspace.merging.merge import Conflict, join, merge, squash, temporary
from supervisor.workspace.merging.merge_detection import is_wholly_landed
from supervisor.workspace.moving import move_checkout
from supervisor.workspace.repository import base_commit, find_commit, fork_point, identity_env, is_ancestor, only_joins
from supervisor.workspace.worktrees.commit import head
from supervisor.workspace.worktrees.worktree import Worktree, is_checked_out, is_dirty, remove

_RESTACK = "restack from"


class NeedsRebase(WorkspaceError):
    """The work could not be replayed, and a merge would keep commits that its new start has dropped."""

    def __init__(self, conflict: Conflict, start: str) -> None:
        cause = f"conflicts with it in {listed(conflict.paths)}" if conflict.paths else "has uncommitted changes"
        super().__init__(
            f"It is now {conflict.onto[:12]}, and this card's work {cause}. Commit what is uncommitted, "
            f"run `git rebase --onto {conflict.onto} {start}`, and resolve any conflicts. "
            "Do not merge, since that would keep commits that were dropped."
        )


async def unlanded(root: Path, commits: Sequence[str], base: str) -> list[str]:
    """Return those of ``commits`` whose changes are not yet in ``base``."""
    landed = [commit for commit in commits if await is_wholly_landed(root, commit, base)]
    # A squash of a whole stack holds a card's work even where a later card rewrote its lines.
    return [commit for commit in commits if not any([await is_ancestor(root, commit, other) for other in landed])]


async def restack(worktree: Worktree, start: str, onto: Sequence[str], *, env: Mapping[str, str]) -> str:
    """Move the card's work onto the merge of ``onto``, and return that new start. The branch moves only at the end."""
    root = worktree.root
    tip, start, *onto = [await base_commit(root, ref) for ref in (worktree.ref, start, *onto)]
    current = await _after_earlier_restacks(worktree, start, tip)
    if await only_joins(root, current, *onto) and all([await is_ancestor(root, commit, current) for commit in onto]):
        return current
    async with temporary(Worktree(root, f"{worktree.name}.restack"), onto[0]) as scratch:
        new_start = await join(scratch, onto[1:], env)
        current = await own_start(root, current, tip, [new_start])
        if current == new_start:
            return new_start
        noted = {**env, "GIT_REFLOG_ACTION": f"{_reflog_note(start)}{new_start}"}
        if await only_joins(root, current, new_start):
            await scratch.git("reset", "--quiet", "--hard", tip)
            result = await merge(scratch, new_start, f"Merge {new_start[:12]} to stay up to date", new_start, env)
            await _move(worktree, tip, result, new_start, noted)
        else:
            try:
                await _move(worktree, tip, await replay(scratch, current, tip, env), new_start, noted)
            except Conflict as conflict:
                raise NeedsRebase(conflict, current) from conflict
    return new_start


async def is_foreign(root: Path, commit: str, tip: str, *targets: str) -> bool:
    """Whether ``tip`` stands on a commit that ``targets`` lack."""
    is_below = await find_commit(root, commit) and await is_ancestor(root, commit, tip)
    return bool(is_below) and not await only_joins(root, commit, *targets)


async def take_in(worktree: Worktree, commit: str, known: str | None, *, env: Mapping[str, str]) -> None:
    """Give the branch what someone has pushed, up to ``commit``. ``known`` is where the pushed branch stood before."""
    root, result = worktree.root, commit
    tip = await base_commit(root, worktree.ref)
    if tip != known:
        if await is_ancestor(root, commit, tip):
            return
        async with temporary(Worktree(root, f"{worktree.name}.restack"), tip) as scratch:
            result = await merge(scratch, commit, f"Merge {commit[:12]} from the pull request", commit, env)
    if result != tip:
        await _move(worktree, tip, result, commit, env)


async def reapply(worktree: Worktree, onto: str, start: str, tip: str, *, env: Mapping[str, str]) -> None:
    """Give a branch that stands at ``onto`` the changes of ``start..tip``, as new commits."""
    async with temporary(Worktree(worktree.root, f"{worktree.name}.restack"), onto) as scratch:
        await _move(worktree, onto, await replay(scratch, start, tip, env), onto, env)


async def own_start(root: Path, start: str, tip: str, others: Sequence[str]) -> str:
    """Find where the card's own work starts, given that its agent may have merged or rebased on some of ``others``."""
    for other in others:
        taken = await fork_point(root, tip, other)
        if not taken or await is_ancestor(root, taken, start):
            continue
        if await only_joins(root, start, tip) and not await is_wholly_landed(root, start, taken):
            start = await _merged_start(root, start, taken, tip)
        else:
            start = taken
    return start


async def _merged_start(root: Path, start: str, taken: str, tip: str) -> str:
    """Merge ``start`` and ``taken`` into a commit that can serve as the card's start.

    No commit on the branch holds both without the card's work. A ref keeps git from collecting the new commit.
    """
    ref = f"refs/meerkat/starts/{start[:12]}-{taken[:12]}"
    if not await find_commit(root, ref):
        try:
            async with temporary(Worktree(root, f"{tip[:12]}.start"), start) as scratch:
                await git(root, "update-ref", ref, await join(scratch, [taken], await identity_env(root)))
        except Conflict:
            # A diff that shows too much is safer than one that hides how the agent resolved this conflict.
            return taken
    return await base_commit(root, ref)


async def replay(scratch: Worktree, start: str, tip: str, env: Mapping[str, str]) -> str:
    """Apply ``start..tip`` to the scratch worktree, and return the new tip.

    The commits are kept apart if that gives the same files as a squash. With merges among them it may not, and then
    the squash is used.
    """
    onto = await head(scratch)
    own = ("--reverse", "--topo-order", "--no-merges", f"{start}..{tip}")
    messages = await scratch.git("log", "--no-show-signature", "--format=%B", *own, "--")
    squashed = await squash(scratch, start, tip, messages.strip() or "Carry the work over", env)
    if squashed == onto:
        return onto
    await scratch.git("reset", "--quiet", "--hard", onto)
    commits = (await scratch.git("rev-list", *own, "--")).split()
    picked = await scratch.try_git(
        "cherry-pick", "--keep-redundant-commits", "--allow-empty-message", *commits, env=env
    )
    is_same = picked.ok and not await scratch.git("diff-tree", "--ignore-submodules=none", squashed, "HEAD", "--")
    if not is_same:
        await scratch.try_git("cherry-pick", "--quit")
        await scratch.git("reset", "--quiet", "--hard", squashed)
    return await head(scratch)


async def _move(worktree: Worktree, tip: str, result: str, new_start: str, env: Mapping[str, str]) -> None:
    if await find_commit(worktree.root, worktree.ref) != tip:
        raise Conflict((), new_start)
    if not is_checked_out(worktree):
        await remove(worktree)
        await move_unused_branch(worktree.root, worktree.branch, f"+{result}", env)
        return
    on_branch = await ask_git(worktree.path, *THIS_CHECKOUT, "symbolic-ref", "--quiet", "HEAD") == worktree.ref
    if not on_branch or await is_dirty(worktree.path, env):
        raise Conflict((), new_start)
    if not (await move_checkout(worktree.path, result, "reset", "--quiet", "--keep", result, env=env)).ok:
        raise Conflict((), new_start)


async def _after_earlier_restacks(worktree: Worktree, start: str, tip: str) -> str:
    """Return the start that the last restack gave the branch, or else ``start``.

    The caller may have been killed before it stored the new start. The reflog has it, since git writes the reflog
    together with the move.
    """
    moves = await git(worktree.root, "log", "--walk-reflogs", "--no-show-signature", "--format=%gs", worktree.ref, "--")
    last = next((move for move in moves.split("\n") if move.startswith(_RESTACK)), "")
    if not last.startswith(_reflog_note(start)):
        return start
    new_start = last.removeprefix(_reflog_note(start)).partition(":")[0]
    return new_start if await is_ancestor(worktree.root, new_start, tip) else start


def _reflog_note(start: str) -> str:
    return f"{_RESTACK} {start} onto "
