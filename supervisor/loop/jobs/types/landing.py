"""The landing: it merges accepted work in a scratch worktree, checks the result, and only then moves the branch.

    prepare → setup → check → land → succeeded

A conflict or a failed check is a fault of the work. The landing then fails, and its reason goes back to the worker.
Anything else is no fault of the work, so the landing waits and the acceptance stands. The first step and the last both
read the acceptance and the project again, so nothing that has changed during a wait is missed.

Other accepted cards may join at the first step: see ``jobs/batching``. A batch that fails starts again, halved.

The project chooses the method that merges and lands, which is ``landing_methods/merge.py`` by default. Once the
landing has succeeded, the card is closed as ``acceptance/decide.py`` says.
"""

from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import JobRecord, JobSpec
from loopstate.lifecycle.states import Delivery, Lane, Phase, Released, Succeeded
from loopstate.lifecycle.transitions import (
    Deferred,
    Passed,
    PatchChanged,
    Queued,
    Restarted,
    Revoked,
    StepDone,
    advance,
)
from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import tail
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.loop.host.branches import repair_worktree
from supervisor.loop.host.locks import holding
from supervisor.loop.host.paths import working_directory
from supervisor.loop.jobs import commands, flakes, inspecting, retries, scratch
from supervisor.loop.jobs.batching.gathering import gather
from supervisor.loop.jobs.batching.sharing import share_result
from supervisor.loop.jobs.job_type import Decision, JobType, Step, Tools
from supervisor.loop.jobs.landing_methods import METHODS
from supervisor.loop.jobs.landing_methods.merge import Merge
from supervisor.loop.jobs.landing_methods.method import Merged, Refused, TargetMoved
from supervisor.loop.jobs.landing_terms import current_spec, scratch_name, vouched_for
from supervisor.loop.jobs.types import base_check
from supervisor.loop.log import log
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import RunSpec
from supervisor.loop.runtime import Runtime
from supervisor.workspace import repository
from supervisor.workspace.git import WorkspaceError, readable
from supervisor.workspace.merging.branches import repair_checkout
from supervisor.workspace.merging.landing import OtherChanges
from supervisor.workspace.merging.merge import Conflict
from supervisor.workspace.remote import RemoteError

ERROR_PAUSE = 60
REFUSAL_PAUSE = 4
NO_LONGER_WANTED = "The card is no longer to be landed."


def new_job(job_id: str, spec: JobSpec, previous: JobRecord | None) -> JobRecord:
    return advance(JobRecord.replacing(previous, job_id, Lane.LANDING, spec), Queued(Phase.PREPARE))


async def may_have_landed(landing: JobRecord) -> bool:
    """Whether it is too late to stop the landing. Ask while holding the card's decision lock."""
    if landing.step == Phase.LAND:
        return await METHODS[landing.spec.landing.method].may_have_landed(landing)
    return isinstance(landing.state, Succeeded)


def merged_in(landing: JobRecord) -> str | None:
    """The commit to which a landing that has passed moved the merge branch, if it moved one."""
    scratch = landing.worktree
    return scratch.head if scratch and METHODS[landing.spec.landing.method].moves_branch else None


async def _spec_now(tools: Tools, job: JobRecord) -> JobSpec | None:
    spec = await current_spec(tools, job.card_id)
    return spec if spec and spec.claim.mark == job.spec.claim.mark else None


async def prepare(tools: Tools, job: JobRecord) -> Decision:
    """Check out what is to land. The worktree's ``start`` is the merge branch now, and its ``head`` what it becomes."""
    if (spec := await _spec_now(tools, job)) is None:
        return Decision(job, Revoked(NO_LONGER_WANTED))
    job, method = replace(job, spec=spec).with_work(batch=()), METHODS[spec.landing.method]
    await repair_worktree(job)  # or git would keep its record of a scratch worktree that has moved
    if not (job.spec.checkout.repository and job.subject.tip):
        return Decision(job, Passed())  # work in a plain folder is where it belongs already
    job, worktree = scratch.name_scratch(job, scratch_name(spec))
    merge_ref = job.spec.landing.merge_ref
    target = await method.find_target(tools.runtime, job) if merge_ref else None
    if target is None:
        remedy = f"meerkat project set {job.project} --merge-ref BRANCH"
        raise WorkspaceError(
            f"Project {job.project} has no branch to merge into. Name one with: {remedy}", remedy=remedy
        )
    try:
        head = await method.check_out(job, worktree, target)
    except Conflict as conflict:
        job = job.with_worktree(start=target).with_work(conflicts=tuple(map(readable, conflict.paths)))
        return await _return_to_worker(
            job, f"It conflicts with {merge_ref} in {', '.join(conflict.paths)}.", "conflict"
        )
    except OtherChanges:
        reason = (
            f"Replayed on {merge_ref}, its commits make other changes than those that were accepted. "
            "It is brought up to date and checked again, and must then be accepted again."
        )
        return Decision(job, PatchChanged(reason, target))
    if not job.spec.landing.allows_secrets:
        await inspecting.refuse_own_secrets(tools.config, job, Delivery(target, head))
    job = job.with_worktree(start=target, head=head)
    if isinstance(method, Merge):
        job = await gather(tools, job, method, worktree)
    return await scratch.begin_setup(tools, job, worktree)


async def after_setup(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if result.has_passed:
        return commands.begin_checks(flakes.note_pass(job, result, "at landing"))
    return await _after_failure(tools, job, result)


async def check(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    if run := commands.next_check(tools.config, job):
        return run
    # Before the branch moves, so that no pass over the board finds a new base that seems unchecked.
    head = job.worktree.head if job.worktree else None
    with tools.runtime.store.change(durable=False):
        for checkout in dict.fromkeys(replace(spec.checkout, base=head) for spec in job.batch_specs):
            base_check.record_pass(tools.runtime, checkout)
    return Decision(job, StepDone(Phase.LAND))


async def after_check(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if result.has_passed:
        return commands.check_passed(flakes.note_pass(job, result, "at landing"))
    return await _after_failure(tools, job, result)


async def land(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    """Land exactly the commit that has passed the checks, after a last look: this step cannot be taken back."""
    method = METHODS[job.spec.landing.method]
    async with AsyncExitStack() as locks:
        for card_id in sorted(job.card_ids):
            await locks.enter_async_context(holding(tools.config.state.decision_lock(card_id)))
        has_landed = method.moves_branch and await method.may_have_landed(job)
        if not has_landed and (change := await _last_look(tools, job)):
            return Decision(job, change)
        if not (has_landed or working_directory(job).is_dir()):
            return Decision(job, Restarted())
        try:
            outcome = await method.land(tools.runtime, job)
        except RemoteError:
            raise
        except WorkspaceError as refusal:  # such as uncommitted changes in the user's checkout
            if isinstance(method, Merge) and any([await method.is_obstructed(each) for each in job.work.batch]):
                return Decision(job, Restarted())
            return _wait_for_user(job, refusal.message, tools.now + REFUSAL_PAUSE, refusal.remedy)
    match outcome:
        case Merged(note):
            return Decision(job, Passed(note))
        case TargetMoved():
            return Decision(job, Restarted())
        case Refused(error) if job.work.batch:
            return _halve(job, error.message)
        case Refused(error):  # as its own suspect, it is tried alone from now on
            return on_error(job.with_work(suspects=job.batch_keys), error, tools.now)
    return outcome


async def _last_look(tools: Tools, job: JobRecord) -> Revoked | Restarted | None:
    if (own := await _spec_now(tools, job)) is None:
        return Revoked(NO_LONGER_WANTED)
    specs = [own, *[await current_spec(tools, card_id, is_batched=True) for card_id in job.card_ids[1:]]]
    is_same = [spec and vouched_for(spec) for spec in specs] == list(map(vouched_for, job.batch_specs))
    return None if is_same else Restarted()


async def after_land(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if result.has_passed:
        return Decision(job, Passed(result.output.rpartition("\n")[2]))
    what = f"Opening the pull request {result.run.cause}."
    return _wait_for_user(job, what, tools.now + ERROR_PAUSE, output=tail(result.output, retries.REASON_OUTPUT))


def on_error(job: JobRecord, error: MeerkatError, now: float) -> Decision:
    if job.step == Phase.PREPARE:  # the fault may be its own card's, so the others need not wait
        job = job.with_work(batch=())
    if isinstance(error, BoardUnavailable):
        return retries.wait(job, WaitCode.BOARD_UNAVAILABLE, error.message, now + REFUSAL_PAUSE)
    return _wait_for_user(job, error.message, now + ERROR_PAUSE, error.remedy)


def _wait_for_user(job: JobRecord, reason: str, until: float, remedy: str | None = None, output: str = "") -> Decision:
    return Decision(job, Deferred(Wait.of(WaitCode.LANDING_REFUSED, reason, until=until, remedy=remedy, detail=output)))


async def _after_failure(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if job.work.batch:
        return _halve(job, retries.what_happened(result))
    if again := flakes.run_again(tools, job, result):
        return again
    what = retries.what_happened(result, f" once this branch was merged with {job.spec.landing.merge_ref}")
    return await _return_to_worker(job, what, "failure", result.output)


def after_lost_runs(job: JobRecord, giving_up: Decision) -> Decision:
    """Any card of a batch may be the one whose work kills its runs."""
    return _halve(job, "Its runs were lost.") if job.work.batch else giving_up


def _halve(job: JobRecord, cause: str) -> Decision:
    log.info("a batch has failed, and is halved", card=job.identifier, cards=len(job.work.batch), cause=cause)
    return Decision(job.with_work(suspects=job.batch_keys).with_tries(interruptions=0), Restarted())


async def _return_to_worker(job: JobRecord, what: str, fault: str, output: str = "") -> Decision:
    """A merge would keep any commits that the merge branch has lost, so then the worker must rebase."""
    assert job.worktree
    root, start, merge_ref = Path(str(job.spec.checkout.repository)), str(job.subject.start), job.spec.landing.merge_ref
    if await repository.only_joins(root, start, str(job.worktree.start)):
        advice = f"Merge {merge_ref} into {job.subject.branch}"
    else:
        advice = f"Run `git rebase --onto {merge_ref} {start}`"
    return retries.give_up(job, f"{what} {advice} and fix the {fault}.", output)


async def clean_up(job: JobRecord) -> None:
    """A landing that is called off may have been cut off before, in the middle of updating the user's checkout."""
    if root := job.spec.checkout.repository:
        with suppress(WorkspaceError):
            await repair_checkout(Path(root))
    await scratch.remove_scratch(job)


def on_end(runtime: Runtime, job: JobRecord) -> None:
    if isinstance(job.state, Succeeded) and job.work.batch:
        share_result(runtime.store.jobs, job)
    elif isinstance(job.state, Released) and job.work.batch:
        # It may have been called off for another card's sake, so it keeps its place. Its first step asks again.
        runtime.store.jobs.save(new_job(job.id, job.work.batch[0].spec, job).with_work(suspects=job.work.suspects))


LANDING = JobType(
    Lane.LANDING,
    steps={
        Phase.PREPARE: Step(prepare),
        Phase.SETUP: Step(scratch.set_up, after_setup),
        Phase.CHECK: Step(check, after_check),
        Phase.LAND: Step(land, after_land),
    },
    on_error=on_error,
    after_lost_runs=after_lost_runs,
    clean_up=clean_up,
    on_end=on_end,
    needs_slot=False,  # a user may be waiting for it
    one_per_repository=True,
    # A human's word beats a pause.
    overrides_holds=lambda job: any(spec.landing.accepted_by for spec in job.batch_specs),
)
