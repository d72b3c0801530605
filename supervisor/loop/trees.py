"""A job's worktree: making it ready, and seeing what each run has done to it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio

from loopstate.job import Job, Lane, Phase, Tree
from loopstate.ledger import Outcome, Run
from supervisor.foundation.brief import card_file, remove_brief, write_brief
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.context import Context
from supervisor.loop.policy import Decision
from supervisor.loop.ports import free_block
from supervisor.loop.workplace import working_directory, worktree_of
from supervisor.workspace import repository
from supervisor.workspace.folder import changed_since
from supervisor.workspace.git import WorkspaceError, try_git
from supervisor.workspace.merging import stacking
from supervisor.workspace.merging.landing import Conflict
from supervisor.workspace.worktrees import excluded
from supervisor.workspace.worktrees import worktree as worktrees
from supervisor.workspace.worktrees.worktree import Worktree


async def prepare(context: Context, job: Job) -> Decision:
    order = job.order
    if order.repository and not job.tree:
        # The name is stored before the worktree is made, so that a second try finds the first one's remains.
        return Decision(replace(job, tree=Tree(await worktrees.unused_name(Path(order.repository), order.identifier))))
    if (worktree := worktree_of(job)) and job.tree:
        if job.tree.start is None:
            tree = await _make(job, worktree)
        elif worktree.path.exists() or await repository.find_commit(worktree.root, worktree.ref):
            async with context.tree_lock:
                job = await _restack(context, replace(job, tree=await _reopen(job, worktree, job.tree)), worktree)
            assert job.tree
            tree = job.tree
        else:
            # Deleting both the worktree and its branch is how a user starts a card over.
            return Decision(Job(job.id, job.lane, order, job.phase, claim_version=job.claim_version))
        copied = await excluded.copy_files(worktree, order.recipe.copy)
        job = replace(job, tree=replace(tree, copied=tuple(dict.fromkeys((*tree.copied, *copied)))))
    folder = working_directory(job)
    if not folder.is_dir():
        raise MeerkatError(f"The folder {folder} is missing. Bring it back, then retry the card.")
    if worktree:
        _move_brief(Path(order.folder), folder, order.identifier)
    context.stale_briefs.add(job.id)
    context.brief_bell.ring()
    taken = [other.first_port for other in context.store.queue.active()]
    return Decision(replace(job, phase=Phase.SETUP, first_port=job.first_port or free_block(taken)))


async def _foundation(job: Job, root: Path) -> tuple[tuple[str, ...], list[str]]:
    """The predecessors' commits that the base lacks, and all that the card's work is to start from."""
    order = job.order
    assert order.base
    unlanded = await stacking.unlanded(root, order.predecessors, order.base)
    needs_base = order.needs_base or len(unlanded) < len(order.predecessors)
    return tuple(unlanded), [*unlanded, order.base] if needs_base else unlanded


async def _make(job: Job, worktree: Worktree) -> Tree:
    stacked_on, (first, *rest) = await _foundation(job, worktree.root)
    start = await worktrees.create(worktree, first, rest, env=await repository.identity_env(worktree.root))
    return Tree(worktree.name, start, stacked_on=stacked_on)


async def _restack(context: Context, job: Job, worktree: Worktree) -> Job:
    """Bring a card up to date with predecessors that were reworked or squashed. Its agent resolves a conflict."""
    tree = job.tree
    if not (tree and tree.start and job.order.predecessors):
        return job
    stacked_on, onto = await _foundation(job, worktree.root)
    if stacked_on == tree.stacked_on:
        return job
    # With no agent's turn ahead, uncommitted changes are a person's, and we would commit them.
    if job.work_is_done and await worktrees.is_dirty(worktree.path, await git_variables(context, job)):
        raise MeerkatError(
            f"It must be brought up to date, but {worktree.path} has uncommitted changes. Commit or discard them."
        )
    tree = replace(tree, stacked_on=stacked_on, is_set_up=False)
    try:
        start = await stacking.restack(
            worktree, str(tree.start), onto, env=await repository.identity_env(worktree.root)
        )
    except Conflict as conflict:
        news = f"The work that this card builds on has changed. Merge commit {conflict.onto} into your branch."
        return replace(job, tree=tree, feedback="\n\n".join(filter(None, [job.feedback, f"{news} {conflict.message}"])))
    return replace(job, tree=replace(tree, start=start))


async def _reopen(job: Job, worktree: Worktree, tree: Tree) -> Tree:
    if (worktree.path / ".git").is_file():
        await try_git(worktree.root, "worktree", "repair", str(worktree.path))  # the repository may have moved
    if await worktrees.restore(worktree):
        tree = replace(tree, is_set_up=False)
    # A card with no commit of its own starts again from today's base, which may hold the fix.
    base = job.order.base
    if base and base != tree.start and await repository.is_ancestor(worktree.root, worktree.ref, base):
        gently = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
        if (await worktree.try_git("merge", *gently, base)).ok:
            tree = replace(tree, start=base, is_set_up=False)
    return tree


def _move_brief(project: Path, worktree: Path, identifier: str) -> None:
    """The brief was written before the claim, when there was no worktree to put it in."""
    with suppress(FileNotFoundError):
        write_brief(worktree, identifier, (project / card_file(identifier)).read_text(encoding="utf-8"))
        remove_brief(project, identifier)


async def observe(context: Context, job: Job, run: Run) -> Job:
    """Tell the work from what set-up and checks leave behind, which is never committed."""
    worktree, tree = worktree_of(job), job.tree
    if job.lane != Lane.WORKER:
        return job
    if worktree and tree:
        # A worktree that is too broken to ask is reported by the next step, and this run's result is kept.
        with suppress(WorkspaceError):
            job = replace(job, tree=await _observe_tree(worktree, tree, run, await git_variables(context, job)))
    elif run.phase == Phase.WORK and not (job.order.script or job.changed_folder):
        changed = await anyio.to_thread.run_sync(changed_since, working_directory(job), run.started_at)
        job = replace(job, changed_folder=changed)
    return job


async def _observe_tree(worktree: Worktree, tree: Tree, run: Run, env: dict[str, str]) -> Tree:
    if run.phase == Phase.SETUP and not tree.has_work:
        if run.outcome == Outcome.SUCCEEDED:
            await excluded.undo_changes(worktree)
        return replace(tree, litter=(*tree.litter, *await excluded.untracked(worktree, env=env)))
    if run.phase == Phase.CHECK:
        return replace(tree, check_litter=(*tree.check_litter, *await excluded.untracked(worktree, env=env)))
    if run.phase == Phase.WORK:
        # A snapshot that a failing check wrote is the agent's work once the agent has put it right.
        adopted = await excluded.changed_among(worktree, tree.check_litter, run.started_at)
        ignored = await excluded.written_but_ignored(worktree, run.started_at, env=env)
        return replace(
            tree,
            check_litter=tuple(path for path in tree.check_litter if path not in adopted),
            left_out=tuple(dict.fromkeys(path for path in (*tree.left_out, *ignored) if path not in adopted)),
        )
    return tree


async def git_variables(context: Context, job: Job) -> dict[str, str]:
    """Under these, git has an identity to commit with, and ignores what must stay out of the branch."""
    worktree = worktree_of(job)
    if not (worktree and job.tree) or job.lane != Lane.WORKER:
        return {}
    rules = context.config.state.ignore_rules(job.id)
    ignoring = await excluded.ignore_env(worktree, (*job.tree.copied, *job.tree.litter, *job.tree.check_litter), rules)
    return await repository.identity_env(worktree.root) | ignoring
