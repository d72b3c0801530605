"""Noticing that a closed card's work has left the merge branch, as after `git reset --hard`, or has come back."""

from contextlib import suppress
from pathlib import Path

from loopstate.alerts import Alert
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Closed, Ending
from loopstate.lifecycle.transitions import WorkLeftTarget, WorkMerged, advance
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError
from supervisor.loop.alerts.raising import raise_alert
from supervisor.loop.host.branches import follow_repository
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_branch, merge_target, project_of
from supervisor.loop.runtime import Runtime
from supervisor.workspace import history, kept
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.merging.merge_detection import is_landed
from supervisor.workspace.repository import find_commit


class MergedWork:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._seen: dict[str, tuple[str, str]] = {}  # by project: the merge branch's commit, and the newest card

    async def run_once(self) -> None:
        """Look at the cards that were closed within RETENTION. That is one call to git for a branch that is at rest."""
        runtime = self._runtime
        for project, ids in runtime.store.jobs.merged_since(runtime.clock() - runtime.config.loop.retention).items():
            with suppress(ConfigError, WorkspaceError):  # such as a repository that is gone
                await self._look(project, ids)

    async def _look(self, project: str, ids: list[str]) -> None:
        config, table = self._runtime.config, self._runtime.store.jobs
        newest = await follow_repository(config, table.get_many(ids[-1:])[ids[-1]])
        root = Path(str(newest.spec.checkout.repository))
        target = await merge_target(config, newest, root)
        if self._seen.get(project) == (target, newest.id):
            return
        jobs = [job for job in table.get_many(ids).values() if isinstance(job.state, Closed) and job.state.merged_in]
        missing = await history.missing_from(root, target, map(_merged_in, jobs))
        for job in (job for job in jobs if _merged_in(job) in missing or not job.has_landed):
            if (now := await as_it_stands(config, job)).state != job.state:
                await self._record(now, target)
        self._seen[project] = (target, newest.id)

    async def _record(self, job: JobRecord, target: str) -> None:
        runtime, worktree, accepted = self._runtime, worktree_of(job), job.accepted
        assert isinstance(job.state, Closed)
        if job.state.reason and worktree and accepted and accepted.tip:
            await kept.bring_back_branch(worktree, accepted.tip)
        with runtime.store.change():
            if runtime.store.jobs.save(job) and job.state.reason:
                message = f"{job.identifier}: {job.state.reason}"
                raise_alert(runtime, Alert(f"left:{job.id}:{target}", "blocked", message, job.identifier))


async def as_it_stands(config: Config, job: JobRecord) -> JobRecord:
    """The job, with a closed card's work marked as being on the merge branch or not. Nothing is stored."""
    job = await follow_repository(config, job)
    state, worktree, accepted = job.state, worktree_of(job), job.accepted
    if not (isinstance(state, Closed) and state.ending == Ending.DONE and state.merged_in):
        return job
    if not (worktree and accepted):
        return job
    with suppress(ConfigError, WorkspaceError):
        root, start, tip, branch = worktree.root, str(accepted.start), str(accepted.tip), state.merged_into
        # The project may have another merge branch by now, which was never meant to have this work.
        if not (target := branch and await find_commit(root, branch)):
            branch, target = merge_branch(project_of(config, job)), await merge_target(config, job, root)
        if not await history.missing_from(root, target, [state.merged_in]):
            return job if job.has_landed else advance(job, WorkMerged(state.merged_in, state.accepted, branch))
        if await is_landed(root, start, tip, target):  # as after a rebase of the merge branch
            return advance(job, WorkMerged(target, state.accepted, branch))
        reason = (
            f"Its work is no longer in {branch or 'the merge branch'}. "
            f"It is kept at {tip[:10]}. To land it again: meerkat accept {job.identifier}"
        )
        return advance(job, WorkLeftTarget(reason))
    return job


def _merged_in(job: JobRecord) -> str:
    return str(getattr(job.state, "merged_in", None))
