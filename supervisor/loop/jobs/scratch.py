"""Scratch worktrees, in which research, a review, a landing or a base check runs. They go when the job ends."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import JobRecord, WorktreeState
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.transitions import StepDone
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.ports import with_ports
from supervisor.loop.jobs import commands
from supervisor.loop.jobs.job_type import Decision, Tools
from supervisor.loop.runs.spec import RunSpec
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.worktrees import excluded
from supervisor.workspace.worktrees import worktree as worktrees
from supervisor.workspace.worktrees.worktree import Worktree


def name_scratch(job: JobRecord, name: str) -> tuple[JobRecord, Worktree]:
    assert job.spec.checkout.repository
    return replace(job, worktree=WorktreeState(name)), Worktree(Path(job.spec.checkout.repository), name)


async def begin_setup(tools: Tools, job: JobRecord, scratch: Worktree) -> Decision:
    """Give the scratch worktree the project's copied files, and the job its ports."""
    await excluded.copy_files(scratch, job.recipe.copy)
    return Decision(with_ports(job, tools.runtime.store.jobs.active()), StepDone(Phase.SETUP))


async def set_up(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    return await commands.setup_run(tools.config, job) or commands.begin_checks(job)


async def remove_scratch(job: JobRecord) -> None:
    if worktree := worktree_of(job):
        with suppress(WorkspaceError):
            await worktrees.discard_scratch(worktree)
