"""What a job does next, once a step has ended. Pure: the driver stores each decision, and then acts on it.

claim → prepare → setup → work → commit → check → delivered
                           ↑_______|________|      a rejected commit or a failed check goes back to the agent
"""

from dataclasses import dataclass, replace

from loopstate.job import Job, Lane, Phase, Result
from loopstate.ledger import Outcome, Run
from loopstate.outbox import Intent
from supervisor.agents.events import Cause
from supervisor.foundation.text import both_ends, one_line, tail
from supervisor.loop import intents
from supervisor.loop.holding import HOLDING_CAUSES
from supervisor.loop.outcome import FULL_DISK, Ended
from supervisor.loop.prompt import VERDICT_RULE
from supervisor.loop.verdicts import read_verdict

MAX_ATTEMPTS = 3
REVIEW_TRIES = 2
LANDING_PAUSE = 60
MAX_OUTAGES = 6
MAX_INTERRUPTIONS = 10
BACKOFF_FACTOR = 4
LONGEST_PAUSE = 3600
REASON_OUTPUT = 1500  # characters of output that a person is shown; the agent gets more
ROUTINE_NOTE = "Meerkat committed what the agent left uncommitted."

_PASSING_TROUBLE = (Cause.PROVIDER, Cause.RATE_LIMIT)


@dataclass(frozen=True)
class Decision:
    job: Job
    intents: tuple[Intent, ...] = ()


def after_run(job: Job, ended: Ended, now: float, backoff: float) -> Decision:
    run = ended.run
    if run.phase == Phase.WORK:
        job = remember_work(job, ended)
    return with_session(_decide(job, ended, now, backoff), run)


def with_session(decision: Decision, run: Run) -> Decision:
    if run.phase != Phase.WORK or not decision.job.has_card:
        return decision
    return replace(decision, intents=(intents.session(decision.job, run), *decision.intents))


def _decide(job: Job, ended: Ended, now: float, backoff: float) -> Decision:
    run = ended.run
    if run.outcome == Outcome.SUCCEEDED:
        return _after_success(job, ended)
    what = f"{_name_of(job, ended)} {run.cause}".rstrip(".") + "."
    if run.outcome == Outcome.STOPPED:
        # The pause keeps a disk that stays full from being tried without a rest.
        return park(job, f"{what} It goes on where it stopped.", now + backoff * (run.cause == FULL_DISK))
    if run.outcome == Outcome.LOST:
        job = replace(job, interruptions=job.interruptions + 1)
        if job.interruptions >= MAX_INTERRUPTIONS:
            return fail(job, f"{what} That has happened {job.interruptions} times.", ended.output)
        return park(job, f"{what} It goes on where it stopped.", now + backoff * (job.interruptions - 1))
    if run.phase == Phase.LAND:
        return park(job, _with_output(what, tail(ended.output, REASON_OUTPUT)), now + LANDING_PAUSE)
    if job.lane == Lane.LANDING:
        return fail_landing(job, f"With {job.order.merge_ref} merged in: {what}", ended.output)
    if run.phase == Phase.SETUP or job.lane == Lane.TRIAL:
        return fail(job, what, ended.output)
    if run.phase == Phase.WORK and not job.order.script:
        return _after_agent_failure(job, ended, what, now, backoff)
    return back_to_agent(job, what, ended.output)


def _name_of(job: Job, ended: Ended) -> str:
    command = one_line(ended.run.command, 120)
    names = {
        Phase.SETUP: f"The set-up `{command}`",
        Phase.COMMIT: "`git commit`",
        Phase.LAND: "Opening the pull request",
        Phase.CHECK: f"The check `{command}`",
    }
    return names.get(ended.run.phase) or ("The script" if job.order.script else f"The agent ({job.order.kind})")


def remember_work(job: Job, ended: Ended) -> Job:
    job = replace(job, work_exit_code=ended.run.exit_code)
    reading = ended.reading
    if reading is None:
        again = "The script was interrupted, and was run again from its start on what it had done by then."
        return with_notes(job, again) if ended.run.outcome in (Outcome.STOPPED, Outcome.LOST) else job
    job = replace(job, conversation=reading.conversation or job.conversation, denied=reading.denied)
    # An agent that ended before its first answer may never have seen the prompt.
    if reading.finished or reading.final_text or reading.usage.tokens or reading.open_tools:
        job = replace(job, knows_card=True, feedback=None, summary=reading.final_text or job.summary)
    return job


def _after_success(job: Job, ended: Ended) -> Decision:
    if job.phase == Phase.LAND:
        return succeed(replace(job, summary=ended.output.rpartition("\n")[2]))
    if job.lane == Lane.REVIEWER:
        return _after_review(job)
    if job.lane == Lane.DIRECTOR:
        _, has_answer, text = job.summary.partition("ANSWER:")
        if has_answer and text.strip():
            return replace(succeed(job), intents=(intents.answer(job, text.strip()),))
        return fail(job, "The director passed the question on.")
    if job.phase == Phase.WORK and job.question:
        job = _finish(replace(job, question=None), Result.ASKED, job.question)
        return Decision(job, (intents.question(job),))
    return Decision(_advance(job))


def _after_review(job: Job) -> Decision:
    if verdict := read_verdict(job.summary):
        return replace(succeed(job), intents=(intents.review(job, verdict),))
    job = replace(job, attempts=job.attempts + 1, summary="", feedback=f"You gave no verdict. {VERDICT_RULE}")
    return Decision(job) if job.attempts < REVIEW_TRIES else fail(job, "The reviewer gave no verdict.")


def _advance(job: Job) -> Job:
    match job.phase:
        case Phase.SETUP:
            return after_setup(job)
        case Phase.WORK:
            return replace(job, phase=Phase.COMMIT, outages=0, work_is_done=True, feedback=None, is_recheck=False)
        case Phase.COMMIT:
            return begin_checks(job if job.order.script or job.is_recheck else with_notes(job, ROUTINE_NOTE))
        case _:
            return replace(job, checks_passed=job.checks_passed + 1)


def after_setup(job: Job) -> Job:
    job = replace(job, tree=job.tree and replace(job.tree, is_set_up=True))
    if job.lane in (Lane.TRIAL, Lane.LANDING):
        return replace(job, phase=Phase.CHECK, checks_passed=0)
    return replace(job, phase=Phase.COMMIT if job.work_is_done and not job.feedback else Phase.WORK)


def begin_checks(job: Job) -> Job:
    return replace(job, phase=Phase.CHECK, checks_passed=0, tree=job.tree and replace(job.tree, head=None))


def with_notes(job: Job, *notes: str) -> Job:
    return replace(job, notes=tuple(dict.fromkeys((*job.notes, *notes))))


def _after_agent_failure(job: Job, ended: Ended, what: str, now: float, backoff: float) -> Decision:
    cause = ended.failure.cause if ended.failure else Cause.OTHER
    if cause == Cause.UNKNOWN_CONVERSATION and job.conversation:
        return Decision(replace(job, conversation=None, knows_card=False))
    if cause in HOLDING_CAUSES:
        # It uses no attempt. Its kind is held, and that keeps it waiting.
        return park(job, what, now)
    if cause in _PASSING_TROUBLE:
        job = replace(job, outages=job.outages + 1)
        failures, limit = job.outages, MAX_OUTAGES
    else:
        job = replace(job, attempts=job.attempts + 1)
        failures, limit = job.attempts, MAX_ATTEMPTS
    if failures >= limit:
        return fail(job, f"{what} That was try {failures} of {limit}.", ended.output)
    if ended.run.outcome == Outcome.TIMED_OUT:
        job = replace(job, feedback=job.feedback or f"{what} Avoid commands that wait for input or never end.")
    pause = min(backoff * BACKOFF_FACTOR ** (failures - 1), LONGEST_PAUSE)
    return park(job, f"{what} It is tried again after a pause.", now + pause)


def after_no_change(job: Job) -> Decision:
    denied = f" It was denied these tools: {', '.join(job.denied)}." if job.denied else ""
    ignored = f" {intents.left_out(job)}" if job.tree and job.tree.left_out else ""
    return back_to_agent(job, f"The agent finished, but changed nothing.{denied}{ignored}")


def after_checks(job: Job, host: str, *, changed_by_checks: bool) -> Decision:
    """What passed must be what we deliver, so a check that fixes files has its fixes committed and checked."""
    if changed_by_checks and not job.is_recheck:
        job = with_notes(job, "The checks changed tracked files. That was committed, and checked again.")
        return Decision(replace(job, phase=Phase.COMMIT, is_recheck=True))
    if changed_by_checks:
        job = with_notes(job, "The checks change tracked files each time. Their last changes are not committed.")
    job = succeed(job).job
    return Decision(job, (intents.delivery(job, host),))


def succeed(job: Job) -> Decision:
    return Decision(_finish(job, Result.PASSED, None))


def fail_landing(job: Job, what: str, output: str = "") -> Decision:
    """Its reason goes back to the worker."""
    return fail(job, f"{what} Merge {job.order.merge_ref} into {job.order.work_branch}, and put that right.", output)


def back_to_agent(job: Job, what: str, output: str = "") -> Decision:
    """The work is not good enough. An agent hears why; a script would only do the same again."""
    job = replace(job, attempts=job.attempts + 1, feedback=_with_output(what, output))
    if job.order.script:
        return fail(job, what, output, blocked_reason="defect")
    if job.attempts >= MAX_ATTEMPTS:
        what = f"{what} That was attempt {job.attempts} of {MAX_ATTEMPTS}."
        return fail(job, what, output or job.summary, blocked_reason="defect")
    return Decision(replace(job, phase=Phase.WORK))


def park(job: Job, reason: str, until: float) -> Decision:
    return Decision(replace(job, is_parked=True, reason=reason, not_before=until))


def fail(job: Job, what: str, output: str = "", *, blocked_reason: str = "resource") -> Decision:
    reason = _with_output(what, both_ends(output, REASON_OUTPUT))
    job = _finish(job, Result.FAILED, reason)
    return Decision(job, intents.blocking(job, blocked_reason) if job.has_card else ())


def drop(job: Job, reason: str, *, not_before: float = 0) -> Decision:
    """The card is not ours. Its worktree and branch stay."""
    return Decision(replace(_finish(job, Result.DROPPED, reason), not_before=not_before))


def _finish(job: Job, result: Result, reason: str | None) -> Job:
    return replace(job, phase=Phase.FINISHED, result=result, reason=reason, is_parked=False, not_before=0)


def _with_output(what: str, output: str) -> str:
    return f"{what}\n{output}" if output.strip() else what
