"""What each phase of a job does. A step either returns a decision or starts a run, and is safe to repeat."""

import shlex
import socket
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from loopstate.job import Job, Lane, Phase, Tree
from supervisor.agents.kind import Launch
from supervisor.agents.registry import KINDS
from supervisor.foundation.errors import MeerkatError
from supervisor.keeper.client import Command
from supervisor.loop import policy, scratch, trees
from supervisor.loop.acceptance import may_land
from supervisor.loop.budget import dollars_left
from supervisor.loop.claim import claim
from supervisor.loop.context import Context
from supervisor.loop.environment import run_environment
from supervisor.loop.limits import Limits
from supervisor.loop.policy import Decision
from supervisor.loop.prompt import commit_message, prompt_for
from supervisor.loop.questions import clear_question
from supervisor.loop.runs import start_run
from supervisor.loop.shortages import tells_of_disk_trouble
from supervisor.loop.sites import agent_program
from supervisor.loop.trees import git_variables
from supervisor.loop.workplace import working_directory, worktree_of
from supervisor.workspace.merging import stacking
from supervisor.workspace.worktrees import commit as commits
from supervisor.workspace.worktrees import worktree as worktrees

MISSING_AGENT_PAUSE = 60
SIGNING_TIMEOUT = 20


async def prepare(context: Context, job: Job) -> Decision:
    return await (trees.prepare if job.lane == Lane.WORKER else scratch.prepare_scratch)(context, job)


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
    job = replace(job, work_is_done=False, tree=job.tree and replace(job.tree, has_work=True))
    env = run_environment(config, job) | await git_variables(context, job)
    command = Command(working_directory(job), env, config.loop.session_turn_timeout, script=order.script)
    if not order.script:
        program = agent_program(config, order.kind)
        if program is None:
            reason = f"Its agent, {order.kind}, is no longer on PATH. Run: {KINDS[order.kind].install_hint}"
            return policy.park(job, reason, time.time() + MISSING_AGENT_PAUSE)
        settings, worktree = config.kinds[order.kind].settings, worktree_of(job)
        git_dirs = await worktrees.git_dirs(worktree) if worktree and job.lane == Lane.WORKER else []
        clear_question(job)
        limits, model = Limits.of(config.loop, context.store), order.model or settings.model
        left = dollars_left([*limits.day_caps, *limits.card_caps(job.card_id)])
        launch = Launch(program, command.cwd, job.conversation, model, settings.agent_args, git_dirs, budget_usd=left)
        command = replace(command, argv=KINDS[order.kind].argv(launch), prompt=prompt_for(job))
    await start_run(context, job, command, order.script or order.kind)
    return None


async def commit(context: Context, job: Job) -> Decision | None:
    worktree = worktree_of(job)
    if not (worktree and job.tree and job.tree.start):
        return Decision(policy.begin_checks(job))
    variables, copied = await git_variables(context, job), job.tree.copied
    leftovers = await commits.prepare_commit(worktree, job.tree.start, copied, env=variables)
    if leftovers.staged:
        env, timeout = run_environment(context.config, job) | variables, context.config.loop.check_timeout
        await commits.check_signing(worktree, env=env, timeout=min(SIGNING_TIMEOUT, timeout))
    job = policy.with_notes(job, *leftovers.notes)
    if leftovers.problem and tells_of_disk_trouble(leftovers.problem):
        raise MeerkatError(leftovers.problem)
    if leftovers.problem:
        return policy.back_to_agent(job, leftovers.problem)
    if not leftovers.staged:
        return Decision(policy.begin_checks(job))
    script = commits.commit_script(worktree, commit_message(job), copied)
    return await _run_script(context, job, script, "git commit", variables)


async def check(context: Context, job: Job) -> Decision | None:
    worktree, checks = worktree_of(job), job.order.recipe.verify
    if job.checks_passed == 0 and job.lane == Lane.WORKER:
        if worktree and job.tree:
            job = replace(job, tree=await _pin(job, worktree, job.tree))
        if not job.order.script and not await _has_changes(job):
            return policy.after_no_change(job)
    if job.checks_passed < len(checks):
        return await _run_script(context, job, checks[job.checks_passed], checks[job.checks_passed])
    if job.lane != Lane.WORKER:
        return Decision(replace(job, phase=Phase.LAND)) if job.lane == Lane.LANDING else policy.succeed(job)
    head = job.tree.head if job.tree and checks else None
    changed = bool(worktree and head and await commits.differs_from(worktree, head))
    return policy.after_checks(job, socket.gethostname(), changed_by_checks=changed)


async def _pin(job: Job, worktree: worktrees.Worktree, tree: Tree) -> Tree:
    """Note the commit that is checked. In a later round, the agent may have merged in work that is not its own."""
    order, head = job.order, await commits.head(worktree)
    if order.round > 1 and tree.start and order.base:
        others = [order.base, *order.predecessors]
        tree = replace(tree, start=await stacking.own_start(worktree.root, tree.start, head, others))
    return replace(tree, head=head)


async def land(context: Context, job: Job) -> Decision | None:
    # The last look before the one step that cannot be taken back.
    card, subject = await context.board.card(job.card_id), context.store.queue.job(job.card_id)
    if not (subject and subject.order.mark == job.order.mark and may_land(subject, card)):
        return policy.drop(job, "The card is no longer to be landed.")
    if job.order.opens_pull_request:
        return await _run_script(context, job, scratch.pull_request_script(job), "gh pr create")
    return await scratch.move_merge_branch(job)


async def _has_changes(job: Job) -> bool:
    if (worktree := worktree_of(job)) and job.tree and job.tree.start:
        return await commits.has_changes(worktree, job.tree.start)
    return job.changed_folder


STEPS: dict[Phase, Callable[[Context, Job], Awaitable[Decision | None]]] = {
    Phase.CLAIM: claim,
    Phase.PREPARE: prepare,
    Phase.SETUP: set_up,
    Phase.WORK: work,
    Phase.COMMIT: commit,
    Phase.CHECK: check,
    Phase.LAND: land,
}


async def _run_script(
    context: Context, job: Job, script: str, label: str, variables: dict[str, str] | None = None
) -> Decision | None:
    env = run_environment(context.config, job) | (variables or {})
    await start_run(
        context, job, Command(working_directory(job), env, context.config.loop.check_timeout, script=script), label
    )
    return None
