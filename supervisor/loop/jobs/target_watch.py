"""What happened to the merge branch while a card's agent or script ran. A run can commit there, or merge its work."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopstate.lifecycle.record import TARGET_MOVED, CardWarning, JobRecord
from supervisor.foundation.errors import ConfigError
from supervisor.loop.alerts.raising import raise_alert, target_moved_alert
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_target, target_name
from supervisor.loop.runtime import Runtime
from supervisor.workspace import history
from supervisor.workspace.git import WorkspaceError, listed
from supervisor.workspace.merging.merge_detection import has_gained
from supervisor.workspace.worktrees.worktree import Worktree


@dataclass(frozen=True)
class Target:
    commit: str | None = None
    has_all_work: bool = False
    has_some_work: bool = False


async def note_target(runtime: Runtime, job: JobRecord) -> JobRecord:
    """Note where the merge branch stands, before the job's first run."""
    if job.work.target_before or not (worktree := worktree_of(job)):
        return job
    return job.with_work(target_before=await _commit_of_target(runtime, job, worktree.root))


async def look_at_target(runtime: Runtime, job: JobRecord, head: str) -> Target:
    """Whether the merge branch has the job's work, which ends at ``head``."""
    worktree, start, before = worktree_of(job), job.worktree and job.worktree.start, job.work.target_before
    target = await _commit_of_target(runtime, job, worktree.root) if worktree else None
    if not (worktree and start and target) or start in (target, head):
        return Target(target)
    if await has_gained(worktree.root, start, head, target):
        return Target(target, has_all_work=True, has_some_work=True)
    gained = {each.id for each in await history.commits(worktree.root, target, before)} if before else set()
    return Target(target, has_some_work=bool(gained and gained & await history.made_on(worktree.root, worktree.ref)))


async def warn_of_target(runtime: Runtime, job: JobRecord, target: Target) -> JobRecord:
    """Warn and alert if the merge branch has the card's work, or has moved while the card committed nothing."""
    worktree, state, before = worktree_of(job), job.worktree, job.work.target_before
    if not (worktree and state and target.commit):
        return job
    name = target_name(runtime.config, job)
    if target.has_some_work:
        warning = merged_unasked(name, target.commit)
    elif state.head == state.start and before and (gained := await _gained(runtime, worktree, before, target.commit)):
        text = (
            f"The card committed nothing, but {name} moved while it ran, and gained: {listed(gained, 3)}. "
            "If that is the card's doing, nothing has checked or reviewed it."
        )
        warning = CardWarning(TARGET_MOVED, text, holds=True)
    else:
        return job
    with runtime.store.change():
        raise_alert(runtime, target_moved_alert(job, warning))
    return job.with_work(warnings=(*(each for each in job.work.warnings if each.code != TARGET_MOVED), warning))


def merged_unasked(target: str, commit: str) -> CardWarning:
    text = f"Work of this card reached {target} (at {commit[:10]}) while its run was alive, and nobody has accepted it."
    return CardWarning(TARGET_MOVED, text, holds=True)


async def _commit_of_target(runtime: Runtime, job: JobRecord, root: Path) -> str | None:
    with suppress(ConfigError, WorkspaceError):  # a landing says so if there is no such branch
        return await merge_target(runtime.config, job, root)
    return None


async def _gained(runtime: Runtime, worktree: Worktree, before: str, after: str) -> list[str]:
    """The commits that the merge branch has gained, other than by our own landings."""
    if before == after:
        return []
    gained = {each.id: str(each) for each in await history.commits(worktree.root, after, before)}
    for landing in runtime.store.jobs.landings():
        if (scratch := landing.worktree) and scratch.start and scratch.head in gained:
            for each in await history.commits(worktree.root, str(scratch.head), scratch.start):
                gained.pop(each.id, None)
    return list(gained.values())
