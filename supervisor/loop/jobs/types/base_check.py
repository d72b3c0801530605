"""The base check: a project's set-up and checks run on its base, before any card starts from that commit.

    prepare → setup → check → succeeded

No agent is then paid to meet a check that fails without its help.
"""

import hashlib
from dataclasses import replace

from loopstate.alerts import Alert
from loopstate.lifecycle.record import CardText, CardWarning, JobRecord, JobSpec, ProjectCheckout
from loopstate.lifecycle.states import Failed, Lane, Phase, Succeeded
from loopstate.lifecycle.transitions import Admitted, Passed, advance
from supervisor.evidence.flaky import FLAKY
from supervisor.loop.alerts.raising import raise_alert
from supervisor.loop.jobs import commands, flakes, retries, scratch
from supervisor.loop.jobs.job_type import Decision, JobType, Step, Tools
from supervisor.loop.log import log
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import RunSpec
from supervisor.loop.runtime import Runtime
from supervisor.workspace.worktrees import worktree as worktrees


def check_id(checkout: ProjectCheckout) -> str | None:
    """The id of the job that checks this folder with these commands, or None if there is nothing to check."""
    recipe = checkout.recipe
    if not checkout.repository or not (recipe.setup or recipe.verify):
        return None
    terms = (checkout.folder, recipe.setup, recipe.verify, recipe.copy, *filter(None, [checkout.sandbox_terms]))
    digest = hashlib.sha256(ascii(terms).encode())
    return f"{Lane.BASE_CHECK}:{digest.hexdigest()[:12]}"


def without_checks(checkout: ProjectCheckout) -> ProjectCheckout:
    """For a card with checks of its own, which are expected to fail on the base."""
    return replace(checkout, recipe=replace(checkout.recipe, verify=()))


def new_job(job_id: str, checkout: ProjectCheckout, previous: JobRecord | None, loop_id: str) -> JobRecord:
    name = f"{job_id.replace(':', '-')}-{loop_id[:4]}"  # two supervisors may share a repository
    job = JobRecord.replacing(previous, job_id, Lane.BASE_CHECK, JobSpec(CardText(name), checkout))
    return advance(job, Admitted(Phase.PREPARE))


def landings_pass_id(check_id: str) -> str:
    """The job that records a landing's pass. It is not the check's own, which may be running on an earlier commit."""
    return f"{check_id}:landing"


def record_pass(runtime: Runtime, checkout: ProjectCheckout) -> None:
    """Note that a landing has just passed these commands on this base. Call it inside a change of the store."""
    jobs = runtime.store.jobs
    for checked in {checkout, without_checks(checkout)}:
        if job_id := (own_id := check_id(checked)) and landings_pass_id(own_id):
            jobs.save(advance(new_job(job_id, checked, jobs.get(job_id), runtime.config.state.loop_id()), Passed()))


def flakes_of(runtime: Runtime, checkout: ProjectCheckout) -> list[CardWarning]:
    """What the base check found flaky, for the cards that start from its commit and rely on the same commands."""
    job = runtime.store.jobs.get(job_id) if (job_id := check_id(checkout)) else None
    return [each for each in job.work.warnings if (each.code, each.commit) == (FLAKY, checkout.base)] if job else []


async def prepare(tools: Tools, job: JobRecord) -> Decision:
    job, worktree = scratch.name_scratch(job, job.identifier)
    base = job.spec.checkout.base
    assert base
    await worktrees.create_scratch(worktree, base)
    return await scratch.begin_setup(tools, job.with_worktree(start=base), worktree)


async def after_setup(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if result.has_passed:
        return commands.begin_checks(flakes.note_pass(job, result, "on the base"))
    return flakes.run_again(tools, job, result) or _fail(job, result)


async def check(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    return commands.next_check(tools.config, job) or Decision(job, Passed())


async def after_check(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if result.has_passed:
        return commands.check_passed(flakes.note_pass(job, result, "on the base"))
    return flakes.run_again(tools, job, result) or _fail(job, result)


def _fail(job: JobRecord, result: RunResult) -> Decision:
    return retries.give_up(job, retries.what_happened(result) + retries.about_sandbox(result), result.output)


def on_end(runtime: Runtime, job: JobRecord) -> None:
    if isinstance(job.state, Failed):
        message = f"Project {job.project} already fails on its base, so its cards are held. {job.state.reason}"
        raise_alert(runtime, Alert(f"{job.id}:{job.spec.checkout.base}", "hold", message), is_logged=True)


def log_end(job: JobRecord) -> None:
    if isinstance(job.state, Succeeded):
        log.info("the base passes its set-up and checks", project=job.project)
    elif isinstance(job.state, Failed):
        cause = job.state.reason.partition("\n")[0]
        log.warning("the base fails, so the project's cards are held", project=job.project, cause=cause)


BASE_CHECK = JobType(
    Lane.BASE_CHECK,
    steps={
        Phase.PREPARE: Step(prepare),
        Phase.SETUP: Step(scratch.set_up, after_setup),
        Phase.CHECK: Step(check, after_check),
    },
    clean_up=scratch.remove_scratch,
    on_end=on_end,
    log_end=log_end,
)
