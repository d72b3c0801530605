"""Running a failed set-up or check again, and noting one that has both failed and passed on one commit."""

from contextlib import suppress

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.transitions import StepRepeated
from supervisor.evidence.flaky import flaky
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.projects import CHECK_RETRIES
from supervisor.loop.host.projects import project_of
from supervisor.loop.jobs import retries
from supervisor.loop.jobs.job_type import Decision, Tools
from supervisor.loop.log import log
from supervisor.loop.runs.outcome import RunResult


def run_again(tools: Tools, job: JobRecord, result: RunResult) -> Decision | None:
    """None once the project's retries are used up. A set-up pauses first, since it has likely met a slow registry."""
    allowed = CHECK_RETRIES
    with suppress(ConfigError):
        allowed = project.check_retries if (project := project_of(tools.config, job)) else allowed
    if (reruns := job.tries.reruns + 1) > allowed:
        return None
    job = note_failure(job, result).with_tries(reruns=reruns)
    if result.run.phase == Phase.SETUP:
        return retries.retry_after_pause(job, retries.what_happened(result), reruns, tools.now, tools.backoff)
    return Decision(job, StepRepeated())


def note_failure(job: JobRecord, result: RunResult) -> JobRecord:
    return job.with_work(last_failure=(commit, result.run.command)) if (commit := _commit(job)) else job


def note_pass(job: JobRecord, result: RunResult, where: str) -> JobRecord:
    job, commit = job.with_tries(reruns=0), _commit(job)
    if commit is None or job.work.last_failure != (commit, result.run.command):
        return job
    warning = flaky(result.run.command, commit, where)
    log.warning(warning.text, project=job.project)
    return job.with_warnings(warning).with_work(last_failure=None)


def _commit(job: JobRecord) -> str | None:
    return (job.worktree.head or job.worktree.start) if job.worktree else None
