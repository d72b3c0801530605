"""The landing: it merges accepted work in a scratch worktree, checks the result, and only then moves the branch.

    prepare → setup → check → land → succeeded

A conflict or a failed check is a fault of the work. The landing then fails, and its reason goes back to the worker.
Anything else is no fault of the work, so the landing waits and the acceptance stands. The first step and the last both
read the acceptance and the project again, so nothing that has changed during a wait is missed.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import JobRecord, JobSpec, LandingTerms
from loopstate.lifecycle.states import Delivery, Landing, Lane, Phase, Succeeded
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
from supervisor.foundation.brief import task_dir_name
from supervisor.foundation.card import Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.projects import Project
from supervisor.foundation.text import tail
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Status
from supervisor.loop.host.branches import branch_fault, follow_repository, repair_worktree
from supervisor.loop.host.locks import holding
from supervisor.loop.host.projects import (
    base_branch,
    merge_branch,
    needs_pull_request,
    project_of,
    recipe_of,
    shared_project_of,
    trusts_commands,
)
from supervisor.loop.jobs import commands, flakes, inspecting, retries, scratch
from supervisor.loop.jobs.job_type import Decision, JobType, Step, Tools
from supervisor.loop.jobs.landing_methods import METHODS
from supervisor.loop.jobs.landing_methods.method import Merged, TargetMoved
from supervisor.loop.jobs.types import base_check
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


def landing_id(card_id: str) -> str:
    return f"land:{card_id}"


def that_returned(runtime: Runtime, job: JobRecord) -> JobRecord | None:
    """The landing whose failure began the worker's present round, if one did."""
    landing = runtime.store.jobs.get(landing_id(job.id)) if job.work.returned_tip else None
    return landing if landing and landing.subject.tip == job.work.returned_tip else None


def landing_spec(project: Project | None, job: JobRecord, card: Card, *, trusts_card: bool) -> JobSpec:
    """What lands for an accepted job, with the commands as they are now."""
    spec, recipe = job.spec_about(), job.recipe
    if project:
        # On a board that is not trusted with commands, a card's own checks stay those that were admitted.
        own_checks = card.verify if trusts_card or not card.verify else recipe.verify
        recipe = replace(recipe_of(project), verify=own_checks or project.verify)
    # Of a project that lands by pull requests, only work with no commit gets here, and nothing is pushed for that.
    method = "push" if project and project.follows_remote else project.land if project else "merge"
    terms = LandingTerms(merge_branch(project), method, job.accepted_by, getattr(job.state, "allows_secrets", False))
    checkout = replace(spec.checkout, recipe=recipe)
    return replace(spec, checkout=checkout, predecessors=job.spec.predecessors, landing=terms)


def new_job(job_id: str, spec: JobSpec, previous: JobRecord | None) -> JobRecord:
    return advance(JobRecord.replacing(previous, job_id, Lane.LANDING, spec), Queued(Phase.PREPARE))


def may_land(job: JobRecord, card: Card | None) -> bool:
    """Whether the delivery is still accepted, and is still the one that the card stands for."""
    claim = job.spec.claim
    if card is None or (card.mark or "", card.round) != (claim.mark, claim.round) or not isinstance(job.state, Landing):
        return False
    is_accepted = job.accepted_by is not None or card.acceptance_mode != "human"
    return card.status == Status.DONE or (card.status == Status.IN_REVIEW and is_accepted)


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
    """The spec that the landing would get if it were queued now, or None if it would not be."""
    board, config = tools.connection.board, tools.config
    card, accepted = await board.card(job.card_id), tools.runtime.store.jobs.get(job.card_id)
    if not (card and accepted and accepted.spec.claim.mark == job.spec.claim.mark and may_land(accepted, card)):
        return None
    accepted = await follow_repository(config, accepted)
    if await branch_fault(accepted) or needs_pull_request(project := project_of(config, accepted), accepted):
        return None
    if project and project.follows_remote and not accepted.accepted_by and accepted.holding_warning(True):
        return None
    return landing_spec(
        await shared_project_of(config, accepted), accepted, card, trusts_card=trusts_commands(config, board)
    )


async def prepare(tools: Tools, job: JobRecord) -> Decision:
    """Check out what is to land. The worktree's ``start`` is the merge branch now, and its ``head`` what it becomes."""
    if (spec := await _spec_now(tools, job)) is None:
        return Decision(job, Revoked(NO_LONGER_WANTED))
    job = replace(job, spec=spec)
    await repair_worktree(job)  # or git would keep its record of a scratch worktree that has moved
    if not (job.spec.checkout.repository and job.subject.tip):
        return Decision(job, Passed())  # work in a plain folder is where it belongs already
    job, worktree = scratch.name_scratch(job, f"{task_dir_name(job.identifier)}.landing")
    merge_ref = job.spec.landing.merge_ref
    target = await METHODS[job.spec.landing.method].find_target(tools.runtime, job) if merge_ref else None
    if target is None:
        remedy = f"meerkat project set {job.project} --merge-ref BRANCH"
        raise WorkspaceError(
            f"Project {job.project} has no branch to merge into. Name one with: {remedy}", remedy=remedy
        )
    try:
        head = await METHODS[job.spec.landing.method].check_out(job, worktree, target)
    except Conflict as conflict:
        job = job.with_worktree(start=target).with_work(conflicts=tuple(map(readable, conflict.paths)))
        what = f"It conflicts with {merge_ref} in {', '.join(conflict.paths)}."
        if await repository.only_joins(worktree.root, str(job.subject.start), target):
            return _return_to_worker(job, what, "conflict")
        # A merge would keep the commits that the merge branch has lost.
        rebase = f"git rebase --onto {merge_ref} {job.subject.start}"
        return retries.give_up(job, f"{what} Run `{rebase}` and fix the conflict.")
    except OtherChanges:
        reason = (
            f"Replayed on {merge_ref}, its commits make other changes than those that were accepted. "
            "It is brought up to date and checked again, and must then be accepted again."
        )
        return Decision(job, PatchChanged(reason, target))
    if not job.spec.landing.allows_secrets:
        await inspecting.refuse_own_secrets(tools.config, job, Delivery(target, head))
    return await scratch.begin_setup(tools, job.with_worktree(start=target, head=head), worktree)


async def after_setup(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if result.has_passed:
        return commands.begin_checks(flakes.note_pass(job, result, "at landing"))
    return flakes.run_again(tools, job, result) or _return_after_run(job, result)


async def check(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    return commands.next_check(tools.config, job) or Decision(job, StepDone(Phase.LAND))


async def after_check(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if result.has_passed:
        return commands.check_passed(flakes.note_pass(job, result, "at landing"))
    return flakes.run_again(tools, job, result) or _return_after_run(job, result)


async def land(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    """Land exactly the commit that has passed the checks, after a last look: this step cannot be taken back."""
    method = METHODS[job.spec.landing.method]
    async with holding(tools.config.state.decision_lock(job.card_id)):
        if not (method.moves_branch and await method.may_have_landed(job)):
            if (spec := await _spec_now(tools, job)) is None:
                return Decision(job, Revoked(NO_LONGER_WANTED))
            if _terms(spec) != _terms(job.spec):
                return Decision(job, Restarted())
        try:
            outcome = await method.land(tools.runtime, job)
        except RemoteError:
            raise
        except WorkspaceError as refusal:  # such as uncommitted changes in the user's checkout
            return _wait_for_user(job, refusal.message, tools.now + REFUSAL_PAUSE, refusal.remedy)
    match outcome:
        case Merged(note):
            return Decision(job, Passed(note))
        case TargetMoved():
            return Decision(job, Restarted())
    return outcome


def _terms(spec: JobSpec) -> object:
    """What the checks have vouched for."""
    commits = [(subject.start, subject.tip) for subject in spec.subjects]
    return commits, spec.checkout, spec.landing.merge_ref, spec.landing.method


async def after_land(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if result.has_passed:
        return Decision(job, Passed(result.output.rpartition("\n")[2]))
    what = f"Opening the pull request {result.run.cause}."
    return _wait_for_user(job, what, tools.now + ERROR_PAUSE, output=tail(result.output, retries.REASON_OUTPUT))


def on_error(job: JobRecord, error: MeerkatError, now: float) -> Decision:
    if isinstance(error, BoardUnavailable):
        return retries.wait(job, WaitCode.BOARD_UNAVAILABLE, error.message, now + REFUSAL_PAUSE)
    return _wait_for_user(job, error.message, now + ERROR_PAUSE, error.remedy)


def _wait_for_user(job: JobRecord, reason: str, until: float, remedy: str | None = None, output: str = "") -> Decision:
    return Decision(job, Deferred(Wait.of(WaitCode.LANDING_REFUSED, reason, until=until, remedy=remedy, detail=output)))


def _return_after_run(job: JobRecord, result: RunResult) -> Decision:
    what = retries.what_happened(result, f" once this branch was merged with {job.spec.landing.merge_ref}")
    return _return_to_worker(job, what, "failure", result.output)


def _return_to_worker(job: JobRecord, what: str, fault: str, output: str = "") -> Decision:
    advice = f"Merge {job.spec.landing.merge_ref} into {job.subject.branch} and fix the {fault}."
    return retries.give_up(job, f"{what} {advice}", output)


async def clean_up(job: JobRecord) -> None:
    """A landing that is called off may have been cut off before, in the middle of updating the user's checkout."""
    if root := job.spec.checkout.repository:
        with suppress(WorkspaceError):
            await repair_checkout(Path(root))
    await scratch.remove_scratch(job)


def on_end(runtime: Runtime, job: JobRecord) -> None:
    """Count the landing as the base check of the commit that it made the base, so that new cards need not wait."""
    if isinstance(job.state, Succeeded) and (head := merged_in(job)):
        with suppress(MeerkatError):
            project = project_of(runtime.config, job)
            if project and base_branch(project) in (None, job.spec.landing.merge_ref):
                base_check.record_pass(runtime, replace(job.spec.checkout, base=head))


LANDING = JobType(
    Lane.LANDING,
    steps={
        Phase.PREPARE: Step(prepare),
        Phase.SETUP: Step(scratch.set_up, after_setup),
        Phase.CHECK: Step(check, after_check),
        Phase.LAND: Step(land, after_land),
    },
    on_error=on_error,
    clean_up=clean_up,
    on_end=on_end,
    needs_slot=False,  # a user may be waiting for it
    one_per_repository=True,
    overrides_holds=lambda job: job.spec.landing.accepted_by is not None,  # a human's own word beats a pause
)
