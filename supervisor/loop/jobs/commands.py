"""The runs of a project's own commands: its set-up and its checks."""

import shlex
from collections.abc import Mapping

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.transitions import StepDone, StepRepeated
from supervisor.foundation.config import Config
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.jobs.job_type import Decision
from supervisor.loop.runs.spec import Access, RunSpec
from supervisor.sandbox.request import GitUse
from supervisor.workspace.worktrees import worktree as worktrees


async def setup_run(config: Config, job: JobRecord) -> RunSpec | None:
    """One script for the submodules and every set-up command, or None if there is nothing to do."""
    worktree, commands = worktree_of(job), job.recipe.setup
    submodules = await worktrees.submodule_script(worktree) if worktree else None
    if (job.worktree and job.worktree.is_set_up) or not (commands or submodules):
        return None
    parts = [f"cd {shlex.quote(str(worktree.path))}\n{submodules}"] if worktree and submodules else []
    script = "\n".join(f"(\n{part}\n)\nstatus=$?; [ $status -eq 0 ] || exit $status" for part in (*parts, *commands))
    access = Access(GitUse.SETS_UP, ssh_agent=True)
    return RunSpec(job, " && ".join(commands) or "submodules", access, config.loop.check_timeout, script)


def git_run(config: Config, job: JobRecord, label: str, script: str, variables: Mapping[str, str]) -> RunSpec:
    """A run that commits or pushes. It is under a keeper since git runs the project's hooks."""
    access = Access(GitUse.COMMITS, ssh_agent=True)
    return RunSpec(job, label, access, config.loop.check_timeout, script, variables=variables)


def begin_checks(job: JobRecord) -> Decision:
    return Decision(job.with_work(checks_passed=0), StepDone(Phase.CHECK))


def next_check(config: Config, job: JobRecord) -> RunSpec | None:
    """The first check that has not passed yet, or None if all have."""
    for check in job.recipe.verify[job.work.checks_passed :]:
        return RunSpec(job, check, Access(), config.loop.check_timeout, check)
    return None


def check_passed(job: JobRecord) -> Decision:
    return Decision(job.with_work(checks_passed=job.work.checks_passed + 1), StepRepeated())
