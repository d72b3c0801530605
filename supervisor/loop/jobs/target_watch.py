"""Whether a card's own runs have moved the merge branch. A run can commit there, or merge its work."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopstate.lifecycle.record import TARGET_MOVED, CardWarning, JobRecord
from loopstate.lifecycle.states import Delivery, Failed, Released
from loopstate.lifecycle.table import JobTable
from supervisor.foundation.errors import ConfigError
from supervisor.loop.alerts.raising import raise_alert, target_moved_alert
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_target, target_name
from supervisor.loop.runtime import Runtime
from supervisor.workspace import history, repository
from supervisor.workspace.git import WorkspaceError, listed
from supervisor.workspace.merging.merge_detection import changed_paths, has_gained, within_limit

# Git writes the committer into the reflog at every move of a branch, so this tells a reviewer's merge from the user's.
REVIEWER_IDENTITY = {"GIT_COMMITTER_NAME": "Meerkat reviewer", "GIT_COMMITTER_EMAIL": "reviewer@meerkat.invalid"}


@dataclass(frozen=True)
class Target:
    commit: str | None = None
    has_all_work: bool = False
    has_some_work: bool = False
    has_no_commit: bool = False  # the card has none of its own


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
        return Target(target, has_no_commit=start == head)
    if (pull := runtime.store.pull_requests.get(job.id)) and pull.number and pull.is_followed:
        return Target(target)  # a merge on the forge is consent, even while a run lives
    if await was_merged(runtime.store.jobs, worktree.root, Delivery(start, head), target):
        return Target(target, has_all_work=True, has_some_work=True)
    has_some_work = before is not None and await history.has_work_of(worktree.root, worktree.ref, before, target)
    return Target(target, has_some_work=has_some_work)


async def was_merged(jobs: JobTable, root: Path, work: Delivery, target: str) -> bool:
    """Whether someone has put the work on ``target``. If another card has landed the same changes, nobody has."""
    start, tip = str(work.start), str(work.tip)
    if not await has_gained(root, start, tip, target):
        return False
    bringers = await history.touches(root, target, start, within_limit(await changed_paths(root, start, tip)))
    gained = {each.id for each in await history.commits(root, target, start)}
    return not bringers or bool(bringers - await landed_by_us(jobs, root, gained))


async def may_be_reviewers_merge(root: Path, work: Delivery, branch: str, *, was_reviewed: bool) -> bool:
    """Whether a reviewer moved the branch when it gained the work. With no reflog, the card's own may have."""
    moves, reviewer = await history.movers(root, branch), REVIEWER_IDENTITY["GIT_COMMITTER_EMAIL"]
    if all(mover != reviewer for _, mover in moves):
        return was_reviewed and not moves
    first = reviewer
    for commit, mover in moves:
        if not await has_gained(root, str(work.start), str(work.tip), commit):
            break
        first = mover
    return first == reviewer


async def may_be_successors_merge(runtime: Runtime, job: JobRecord) -> bool:
    """Whether the run of a card that builds on this one has merged its own work, and this card's with it."""
    jobs, tip = runtime.store.jobs, job.delivery and job.delivery.tip
    for other in jobs.built_on(str(tip)):
        if any(warning.code == TARGET_MOVED for warning in other.work.warnings):
            return True
        if other.is_active and other.work.target_before and (await look_at_branch(runtime, other)).has_some_work:
            return True
    return False


async def look_at_branch(runtime: Runtime, job: JobRecord) -> Target:
    """``look_at_target`` for whatever the job has committed so far."""
    with suppress(WorkspaceError):  # a worktree that is too broken to ask is reported by the job's next step
        if (worktree := worktree_of(job)) and (head := await repository.find_commit(worktree.root, worktree.ref)):
            return await look_at_target(runtime, job, head)
    return Target()


async def warn_of_target(runtime: Runtime, job: JobRecord, target: Target) -> JobRecord:
    """Warn and alert if the merge branch has the card's work, or has moved while the card committed nothing."""
    worktree, before = worktree_of(job), job.work.target_before
    if not (worktree and target.commit):
        return job
    name = target_name(runtime.config, job)
    if target.has_some_work:
        warning = merged_unasked(name, target.commit)
    elif target.has_no_commit and before and (gained := await _gained(runtime, worktree.root, before, target.commit)):
        text = (
            f"The card committed nothing, but {name} moved while it ran, and gained: {listed(gained, 3)}. "
            "If that is the card's doing, nothing has checked or reviewed it."
        )
        warning = CardWarning(TARGET_MOVED, text, holds=True)
    else:
        return job
    with runtime.store.change():
        raise_alert(runtime, target_moved_alert(job, warning))
    if any(each.code == TARGET_MOVED and each.path for each in job.work.warnings):
        return job  # ``outside_watch`` has seen the move in the reflog, and its warning has the way back
    return job.with_work(warnings=(*(each for each in job.work.warnings if each.code != TARGET_MOVED), warning))


def merged_unasked(target: str, commit: str) -> CardWarning:
    text = f"Work of this card reached {target} (at {commit[:10]}) while its run was alive, and nobody has accepted it."
    return CardWarning(TARGET_MOVED, text, holds=True)


async def _commit_of_target(runtime: Runtime, job: JobRecord, root: Path) -> str | None:
    with suppress(ConfigError, WorkspaceError):  # a landing says so if there is no such branch
        return await merge_target(runtime.config, job, root)
    return None


async def _gained(runtime: Runtime, root: Path, before: str, after: str) -> list[str]:
    """The commits that the merge branch has gained, other than by our own landings."""
    gained = {each.id: str(each) for each in await history.commits(root, after, before)} if before != after else {}
    ours = await landed_by_us(runtime.store.jobs, root, gained.keys()) if gained else set()
    return [words for commit, words in gained.items() if commit not in ours]


async def landed_by_us(jobs: JobTable, root: Path, among: Collection[str]) -> set[str]:
    """The commits that our landings brought, of those landings that ended at one of ``among``."""
    landed: set[str] = set()
    for landing in jobs.landings_that_made(among):
        has_ended_short = isinstance(landing.state, Failed | Released)  # so somebody else has brought its commit
        if (scratch := landing.worktree) and scratch.start and scratch.head and not has_ended_short:
            landed |= {each.id for each in await history.commits(root, scratch.head, scratch.start)}
    return landed
