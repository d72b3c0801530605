"""Reading cards' branches for the views: where they stand, and what they have gained."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Delivery
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.host.branches import follow_repository
from supervisor.loop.host.paths import worktree_of
from supervisor.operations.coverage import GONE
from supervisor.workspace import history, repository
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.merging.merge_detection import changed_paths, within_limit


async def branch_tips(config: Config, jobs: Iterable[JobRecord]) -> dict[str, str]:
    """Where each delivered job's branch stands, by the job's id. It is one call to git for each repository."""
    by_repository, tips = defaultdict(list), dict[str, str]()
    for job in jobs:
        if job.delivery and job.delivery.tip and (worktree := worktree_of(job)):
            by_repository[worktree.root].append((job, worktree.ref))
    for branches in by_repository.values():
        root = Path(str((await follow_repository(config, branches[0][0])).spec.checkout.repository))
        with suppress(WorkspaceError):  # such as a repository that is gone
            found = await history.branch_tips(root, [ref for _, ref in branches])
            tips |= {job.id: found.get(ref, GONE) for job, ref in branches}
    return tips


async def added_since_delivery(job: JobRecord, now: Delivery) -> list[history.Commit]:
    """The commits of ``now`` that the job did not deliver."""
    worktree, delivery = worktree_of(job), job.delivery
    if not (worktree and delivery and delivery.tip and now.start and now.tip) or now.tip == delivery.tip:
        return []
    return await history.commits(worktree.root, now.tip, delivery.tip, now.start)


async def diff_since_last_round(job: JobRecord, root: Path, now: Delivery, *, stat: bool) -> str:
    if not job.earlier_deliveries:
        raise MeerkatError(f"{job.identifier} has no earlier round. See its work with: meerkat diff {job.identifier}")
    start, tip, paths = await range_since(root, job.earlier_deliveries[-1], now)
    return await repository.diff(root, start, tip, stat=stat, paths=paths)


async def range_since(root: Path, before: Delivery, now: Delivery) -> tuple[str, str, list[str]]:
    """The commits between which a round's changes lie, and their files, if not all that differ are its own."""
    if not await repository.find_commit(root, str(before.tip)):
        raise MeerkatError("The round before is no longer kept (RETENTION). Look at all of the card's work instead.")
    if before.start == now.start:
        return str(before.tip), str(now.tip), []
    # What the base has gained in other files is no change of the card's.
    paths = {path for each in (before, now) for path in await changed_paths(root, str(each.start), str(each.tip))}
    return str(before.tip if paths else now.tip), str(now.tip), within_limit(sorted(paths))
