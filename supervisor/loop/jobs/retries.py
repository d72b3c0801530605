"""What every type of job does about a failure: wait and try again, up to a limit, or give up. Pure."""

from loopstate.ledger import Outcome
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.transitions import Deferred, GaveUp, StepRepeated
from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.agents.events import Cause
from supervisor.foundation.text import both_ends, one_line
from supervisor.loop.board_sync import messages
from supervisor.loop.jobs.job_type import Decision
from supervisor.loop.limits.holds import HOLDING_CAUSES
from supervisor.loop.runs.outcome import RunResult
from supervisor.workspace.worktrees.commit import was_cut_off

MAX_ATTEMPTS = 3
MAX_OUTAGES = 6
MAX_INTERRUPTIONS = 10
BACKOFF_FACTOR = 4
LONGEST_PAUSE = 3600
FAULT_PAUSE = 60
GIT_PAUSE = 0.5
REASON_OUTPUT = 1500  # characters of output that a person is shown; the agent gets more

_NOT_THE_WORKS_FAULT = (Cause.PROVIDER, Cause.RATE_LIMIT, Cause.OVERFLOW)


def what_happened(result: RunResult, when: str = "", *, part: Phase | None = None) -> str:
    """One sentence about a run that did not pass, such as "The check `make test` exited 1.".

    ``part`` says whether a run of a cross-check was its set-up or a check.
    """
    run, command = result.run, one_line(result.run.command, 120)
    names = {
        Phase.SETUP: f"The set-up `{command}`",
        Phase.WORK: f"The agent ({run.kind})" if run.is_agent else "The script",
        Phase.COMMIT: "`git commit`",
        Phase.CHECK: f"The check `{command}`",
    }
    return f"{names.get(part or run.phase, f'`{command}`')} {run.cause}".rstrip(".") + f"{when}."


def about_sandbox(result: RunResult) -> str:
    """What to add about a command of the project's that has failed with no help from an agent."""
    refused = f", which refused it {', '.join(result.refused_hosts[:10])}" if result.refused_hosts else ""
    text = f" The cause may be the sandbox{refused}. `meerkat doctor --live` tries it with none, to tell."
    return text if result.was_confined else ""


def with_output(what: str, output: str) -> str:
    return f"{what}\n{output}" if output.strip() else what


def wait(job: JobRecord, code: WaitCode, reason: str, until: float | None = None) -> Decision:
    return Decision(job, Deferred(Wait.of(code, reason, until=until)))


def retry_after_pause(job: JobRecord, what: str, failures: int, now: float, backoff: float) -> Decision:
    pause = min(backoff * BACKOFF_FACTOR ** (failures - 1), LONGEST_PAUSE)
    return wait(job, WaitCode.RETRY, f"{what} It is tried again after a pause.", now + pause)


def give_up(job: JobRecord, what: str, output: str = "", *, blocked_reason: str = "resource") -> Decision:
    """Fail the job. If it has claimed a card, that card is blocked, with a comment that says why."""
    reason = with_output(what, both_ends(output, REASON_OUTPUT))
    return Decision(job, GaveUp(reason), messages.blocking(job, reason, blocked_reason) if job.is_claimed else ())


def fault_wait(error: Exception, until: float | None = None) -> Wait:
    cause = one_line(f"{type(error).__name__}: {error}", 500)
    reason = f"Meerkat met an error that it did not foresee ({cause}). The supervisor's log has more."
    return Wait.of(WaitCode.INTERNAL_ERROR, reason, until=until)


def after_fault(job: JobRecord, error: Exception, result: RunResult | None, now: float) -> Decision:
    """Take the step again after a pause. If that would run an agent or a script again, only `retry` does."""
    has_worked = result is not None and result.run.phase == Phase.WORK
    return Decision(job, Deferred(fault_wait(error, None if has_worked else now + FAULT_PAUSE)))


def after_interruption(job: JobRecord, result: RunResult, now: float, backoff: float) -> Decision | None:
    """Resume a run that we stopped, or that was lost, at no cost in attempts. None if it came to its own end."""
    if result.run.outcome not in (Outcome.STOPPED, Outcome.LOST):
        return None
    what = what_happened(result)
    resumes = f"{what} It goes on where it stopped."
    if result.met_full_disk:  # the pause keeps a disk that stays full from being tried without a rest
        return wait(job, WaitCode.DISK_FULL, resumes, now + backoff)
    if result.run.outcome == Outcome.STOPPED:
        return wait(job, WaitCode.INTERRUPTED, resumes)
    losses = job.tries.interruptions + 1
    job = job.with_tries(interruptions=losses)
    if losses >= MAX_INTERRUPTIONS:
        return give_up(job, f"{what} That has happened {losses} times.", result.output)
    return wait(job, WaitCode.RETRY, resumes, now + backoff * (losses - 1))


def after_cut_off_git(job: JobRecord, result: RunResult, now: float) -> Decision | None:
    """Repeat a run of git that was killed or met a lock, at no cost in attempts. None if it failed by itself."""
    is_cut_off = result.run.outcome == Outcome.FAILED and was_cut_off(result.run.exit_code, result.output)
    if not is_cut_off or (losses := job.tries.interruptions + 1) >= MAX_INTERRUPTIONS:
        return None
    reason = f"{what_happened(result)} Git was cut off, so it is tried again."
    return wait(job.with_tries(interruptions=losses), WaitCode.RETRY, reason, now + GIT_PAUSE * losses)


def after_agent_failure(job: JobRecord, result: RunResult, now: float, backoff: float) -> Decision:
    """Try the agent again. A fault of its provider or its account is not counted against the work."""
    what, cause = what_happened(result), result.failure.cause if result.failure else Cause.OTHER
    if cause == Cause.UNKNOWN_CONVERSATION and job.conversation.id:
        return Decision(job.with_conversation(id=None, has_read_card=False), StepRepeated())
    if cause in HOLDING_CAUSES:  # the hold on its kind keeps the job waiting
        return wait(job, WaitCode.INTERRUPTED, what)
    if cause == Cause.OVERFLOW:  # a new conversation goes on from the files
        job = job.with_conversation(id=None, has_read_card=False)
    if cause in _NOT_THE_WORKS_FAULT:
        failures, limit = job.tries.outages + 1, MAX_OUTAGES
        job = job.with_tries(outages=failures)
    else:
        failures, limit = job.tries.attempts + 1, MAX_ATTEMPTS
        job = job.with_tries(attempts=failures)
    if failures >= limit:
        return give_up(job, f"{what} That was try {failures} of {limit}.", result.output)
    if result.run.outcome == Outcome.TIMED_OUT and not job.conversation.next_message:
        job = job.with_conversation(next_message=f"{what} Avoid commands that wait for input or never end.")
    return retry_after_pause(job, what, failures, now, backoff)
