"""A worker's cross-checks: its set-up and checks once more, each time in a fresh scratch worktree.

``evidence/base_tests`` has chosen the commits, and says what each result means.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from loopstate.lifecycle.record import JobRecord, WorktreeState
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.transitions import StepRepeated
from supervisor.evidence.base_tests import outcome
from supervisor.loop.host.paths import working_directory, worktree_of
from supervisor.loop.jobs import commands, retries, scratch
from supervisor.loop.jobs.job_type import Decision, Tools
from supervisor.loop.limits.resources import tells_of_disk_trouble
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import RunSpec
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.worktrees import excluded
from supervisor.workspace.worktrees import worktree as worktrees


def _in_scratch(job: JobRecord) -> JobRecord:
    """The job as if the scratch worktree were its own. This is never stored."""
    assert job.worktree
    passed = job.work.cross_checks[0].checks_passed if job.work.cross_checks else 0
    return replace(job, worktree=WorktreeState(f"{job.worktree.name}.cross-check")).with_work(checks_passed=passed)


def _with_first(job: JobRecord, **fields: Any) -> JobRecord:
    first, *rest = job.work.cross_checks
    return job.with_work(cross_checks=(replace(first, **fields), *rest))


async def next_step(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    first, run = job.work.cross_checks[0], None
    if not (first.is_set_up and working_directory(_in_scratch(job)).is_dir()):
        job = _with_first(job, is_set_up=False, checks_passed=0)
        try:
            run = await _begin(tools, _in_scratch(job), first.commit)
        except WorkspaceError as error:
            if tells_of_disk_trouble(error.message):
                raise
            return Decision(outcome.after_failure(job, "", error.message), StepRepeated())
        job = _with_first(job, is_set_up=run is None)
    if run := run or commands.next_check(tools.config, _in_scratch(job)):
        label = outcome.LABELS[first.mix] + run.label
        return replace(run, job=job, label=label, folder=working_directory(run.job), worktree=worktree_of(run.job))
    return Decision(outcome.after_pass(job), StepRepeated())


async def _begin(tools: Tools, in_scratch: JobRecord, commit: str) -> RunSpec | None:
    worktree = worktree_of(in_scratch)
    assert worktree
    await worktrees.create_scratch(worktree, commit)
    await excluded.copy_files(worktree, in_scratch.recipe.copy)
    return await commands.setup_run(tools.config, in_scratch)


async def after_run(_tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    first = job.work.cross_checks[0]
    if not result.has_passed:
        command = result.run.command.removeprefix(outcome.LABELS[first.mix])
        result = replace(result, run=replace(result.run, command=command))
        what = retries.what_happened(result, part=Phase.CHECK if first.is_set_up else Phase.SETUP)
        return Decision(outcome.after_failure(job, command, what), StepRepeated())
    return Decision(
        _with_first(job, is_set_up=True, checks_passed=first.checks_passed + first.is_set_up), StepRepeated()
    )


async def remove_scratch(job: JobRecord) -> None:
    with suppress(OSError):
        if job.worktree and (worktree := worktree_of(_in_scratch(job))) and worktree.path.exists():
            await scratch.remove_scratch(_in_scratch(job))
