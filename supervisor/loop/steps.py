"""What each phase of a job does. A step either returns a decision or starts a run, and is safe to repeat."""

import shlex
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio

from loopstate.job import Job, Lane, Phase, Tree
from loopstate.ledger import Outcome
from supervisor.agents.kind import Launch
from supervisor.agents.registry import KINDS
from supervisor.foundation.brief import card_file, remove_brief, write_brief
from supervisor.foundation.errors import MeerkatError
from supervisor.keeper.handle import Command
from supervisor.loop import policy
from supervisor.loop.claim import claim
from supervisor.loop.context import Context
from supervisor.loop.environment import run_environment
from supervisor.loop.outcome import Ended
from supervisor.loop.policy import Decision
from supervisor.loop.ports import free_block
from supervisor.loop.prompt import commit_message, prompt_for
from supervisor.loop.runs import start_run
from supervisor.loop.sites import agent_program
from supervisor.loop.workplace import working_directory, worktree_of
from supervisor.workspace import commit as commits
from supervisor.workspace import private, repository
from supervisor.workspace import worktree as worktrees
from supervisor.workspace.folder import changed_since
from supervisor.workspace.git import WorkspaceError

MISSING_AGENT_PAUSE = 60
SIGNING_TIMEOUT = 20


async def prepare(context: Context, job: Job) -> Decision:
    order = job.order
    if order.repository and not job.tree:
        # The name is stored before the worktree is made, so that a second try finds the first one's remains.
        root, is_trial = Path(order.repository), job.lane == Lane.TRIAL
        name = order.identifier if is_trial else await worktrees.unused_name(root, order.identifier)
        return Decision(replace(job, tree=Tree(name)))
    if (worktree := worktree_of(job)) and job.tree:
        if job.tree.start and await _discard_if_unused(context, job, worktree, job.tree):
            return Decision(replace(job, tree=Tree(job.tree.name)))
        job = replace(job, tree=await _check_out(job, worktree, job.tree))
    folder = working_directory(job)
    if not folder.is_dir():
        raise MeerkatError(f"The folder {folder} is missing. Bring it back, then retry the card.")
    if worktree and job.lane == Lane.WORKER:
        _move_brief(Path(order.folder), folder, order.identifier)
    context.stale_briefs.add(job.id)
    context.brief_bell.ring()
    taken = [other.first_port for other in context.store.queue.active()]
    return Decision(replace(job, phase=Phase.SETUP, first_port=job.first_port or free_block(taken)))


async def _discard_if_unused(context: Context, job: Job, worktree: worktrees.Worktree, tree: Tree) -> bool:
    """A card that comes back with nothing done starts again from today's base, which may hold the fix."""
    is_at_start = await repository.find_commit(worktree.root, worktree.ref) in (tree.start, None)
    return is_at_start and await worktrees.remove(worktree, env=await _git_variables(context, job))


async def _check_out(job: Job, worktree: worktrees.Worktree, tree: Tree) -> Tree:
    order = job.order
    assert order.base
    if job.lane == Lane.TRIAL:
        await worktrees.create_scratch(worktree, order.base)
        tree = Tree(tree.name, start=order.base)
    elif tree.start is None:
        unmerged = [
            commit
            for commit in order.predecessors
            if not await repository.is_ancestor(worktree.root, commit, order.base)
        ]
        needs_base = order.needs_base or len(unmerged) < len(order.predecessors)
        first, *rest = [*unmerged, order.base] if needs_base else unmerged
        start = await worktrees.create(worktree, first, rest, env=await repository.identity_env(worktree.root))
        tree = Tree(tree.name, start=start)
    elif await worktrees.restore(worktree):
        tree = replace(tree, is_set_up=False)
    copied = await private.copy_files(worktree, order.recipe.copy)
    return replace(tree, copied=tuple(dict.fromkeys((*tree.copied, *copied))))


def _move_brief(project: Path, worktree: Path, identifier: str) -> None:
    """The brief was written before the claim, when there was no worktree to put it in."""
    with suppress(FileNotFoundError):
        write_brief(worktree, identifier, (project / card_file(identifier)).read_text(encoding="utf-8"))
        remove_brief(project, identifier)


async def set_up(context: Context, job: Job) -> Decision | None:
    worktree = worktree_of(job)
    commands = job.order.recipe.setup
    submodules = await worktrees.submodule_script(worktree) if worktree else None
    if (job.tree and job.tree.is_set_up) or not (commands or submodules):
        return Decision(policy.after_setup(job))
    parts = [f"cd {shlex.quote(str(worktree.path))}\n{submodules}"] if worktree and submodules else []
    script = "\n".join(f"(\n{part}\n)\nstatus=$?; [ $status -eq 0 ] || exit $status" for part in (*parts, *commands))
    return await _run_script(context, job, script, " && ".join(commands) or "submodules")


async def work(context: Context, job: Job) -> Decision | None:
    config, order = context.config, job.order
    job = replace(
        job, work_began_at=job.work_began_at or time.time(), tree=job.tree and replace(job.tree, has_work=True)
    )
    env = run_environment(config, job) | await _git_variables(context, job)
    command = Command(working_directory(job), env, config.loop.session_turn_timeout, script=order.script)
    if not order.script:
        program = agent_program(config, order.kind)
        if program is None:
            reason = f"Its agent, {order.kind}, is no longer on PATH. Run: {KINDS[order.kind].install_hint}"
            return policy.park(job, reason, time.time() + MISSING_AGENT_PAUSE)
        settings, worktree = config.kinds[order.kind].settings, worktree_of(job)
        git_dirs = await worktrees.git_dirs(worktree) if worktree else []
        launch = Launch(
            program, command.cwd, job.conversation, order.model or settings.model, settings.agent_args, git_dirs
        )
        command = replace(command, argv=KINDS[order.kind].argv(launch), prompt=prompt_for(job))
    await start_run(context, job, command, order.script or order.kind)
    return None


async def commit(context: Context, job: Job) -> Decision | None:
    worktree = worktree_of(job)
    if not (worktree and job.tree and job.tree.start):
        return Decision(policy.begin_checks(job))
    variables = await _git_variables(context, job)
    try:
        leftovers = await commits.prepare_commit(worktree, job.tree.start, job.tree.copied, env=variables)
        if leftovers.staged:
            env = run_environment(context.config, job) | variables
            await commits.check_signing(
                worktree, env=env, timeout=min(SIGNING_TIMEOUT, context.config.loop.check_timeout)
            )
    except WorkspaceError as error:
        # Nothing that the agent could mend, so a retry comes straight back here.
        return policy.fail(replace(job, skips_work=True), error.message)
    job = policy.with_notes(job, *leftovers.notes)
    if leftovers.problem:
        return policy.send_back(job, leftovers.problem)
    if not leftovers.staged:
        return Decision(policy.begin_checks(job))
    # Without maintenance: it would go on in the background, and the keeper would end it half-way.
    git = "git -c gc.auto=0 -c maintenance.auto=false commit --quiet --cleanup=whitespace --file -"
    script = f"printf '%s\\n' {shlex.quote(commit_message(job))} | {git}"
    return await _run_script(context, job, script, "git commit", variables)


async def check(context: Context, job: Job) -> Decision | None:
    worktree, checks = worktree_of(job), job.order.recipe.verify
    if job.checks_passed == 0 and job.lane == Lane.WORKER:
        if worktree and job.tree:
            job = replace(job, tree=replace(job.tree, head=await commits.head(worktree)))
        if not job.order.script and not await _has_changes(job):
            return policy.after_no_change(job)
    if job.checks_passed < len(checks):
        return await _run_script(context, job, checks[job.checks_passed], checks[job.checks_passed])
    return policy.deliver(job, socket.gethostname())


async def _has_changes(job: Job) -> bool:
    if (worktree := worktree_of(job)) and job.tree and job.tree.start:
        return await commits.has_changes(worktree, job.tree.start)
    return await anyio.to_thread.run_sync(changed_since, working_directory(job), job.work_began_at or 0)


STEPS: dict[Phase, Callable[[Context, Job], Awaitable[Decision | None]]] = {
    Phase.CLAIM: claim,
    Phase.PREPARE: prepare,
    Phase.SETUP: set_up,
    Phase.WORK: work,
    Phase.COMMIT: commit,
    Phase.CHECK: check,
}


async def note_litter(context: Context, job: Job, ended: Ended) -> Job:
    """What set-up or a check leaves in a clean worktree is nobody's work, and is never committed."""
    worktree, tree, run = worktree_of(job), job.tree, ended.run
    if not (worktree and tree) or job.lane == Lane.TRIAL:
        return job
    is_first_setup = run.phase == Phase.SETUP and not tree.has_work
    if not (is_first_setup or run.phase == Phase.CHECK):
        return job
    # A worktree that is too broken to ask is reported by the next step, and this run's result is kept.
    with suppress(WorkspaceError):
        if is_first_setup and run.outcome == Outcome.SUCCEEDED:
            await private.undo_changes(worktree)
        litter = await private.untracked(worktree, env=await _git_variables(context, job))
        job = replace(job, tree=replace(tree, litter=(*tree.litter, *litter)))
    return job


async def clear_trial(job: Job) -> None:
    if job.lane == Lane.TRIAL and (worktree := worktree_of(job)):
        with suppress(WorkspaceError):
            await worktrees.discard_scratch(worktree)


async def _run_script(
    context: Context, job: Job, script: str, label: str, variables: dict[str, str] | None = None
) -> Decision | None:
    env = run_environment(context.config, job) | (variables or {})
    await start_run(
        context, job, Command(working_directory(job), env, context.config.loop.check_timeout, script=script), label
    )
    return None


async def _git_variables(context: Context, job: Job) -> dict[str, str]:
    """Under these, git has an identity to commit with, and ignores what must stay out of the branch."""
    worktree = worktree_of(job)
    if not (worktree and job.tree):
        return {}
    rules = context.config.state.card_lock(job.id).with_suffix(".ignore")
    ignoring = await private.ignore_env(worktree, (*job.tree.copied, *job.tree.litter), rules)
    return await repository.identity_env(worktree.root) | ignoring
