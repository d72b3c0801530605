"""Each delivered branch compared with its merge branch. That is slow, so it is repeated only where it may differ."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Delivered, Delivery, Reviewing
from supervisor.foundation.errors import ConfigError
from supervisor.loop.host.branches import shown_range
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_target
from supervisor.loop.jobs import target_watch
from supervisor.loop.runtime import Runtime
from supervisor.workspace import history, repository
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.merging import stacking
from supervisor.workspace.merging.merge_detection import MAX_PATHS, changed_paths, has_gained
from supervisor.workspace.worktrees.worktree import Worktree

MAX_FOLLOWED_COMMITS = 2000  # after a longer move of the merge branch, every card is compared again


class Comparison(NamedTuple):
    target: str
    work: Delivery
    is_merged: bool
    was_squashed: bool
    paths: frozenset[str] | None  # that the work changes. None if they are too many to keep


class Comparisons:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._known: dict[str, Comparison] = {}
        self._unaffected_until: dict[str, str] = {}  # by job: the last commit of the merge branch that was weighed

    def forget(self, job_id: str) -> None:
        self._known.pop(job_id, None)
        self._unaffected_until.pop(job_id, None)

    async def of(self, job: JobRecord) -> Comparison | None:
        """Whether the card's work is on the merge branch, and whether work that it builds on got there squashed."""
        worktree, delivery = worktree_of(job), job.delivery
        if not (worktree and job.worktree and delivery and delivery.start and delivery.tip):
            return None
        root, config, known = worktree.root, self._runtime.config, self._known.get(job.id)
        try:
            target = await merge_target(config, job, root)
            # Once the work is accepted, or found merged by a run, a later commit on the branch changes nothing.
            work = await shown_range(config, job) if isinstance(job.state, Delivered | Reviewing) else job.accepted
            assert work
            if known and (known.target, known.work) == (target, work):
                self._unaffected_until[job.id] = target
                return known
            if job.landing_id:  # its own landing may have moved the branch
                is_merged = await _is_merged(root, work, target)
            else:
                is_merged = await target_watch.was_merged(self._runtime.store.jobs, root, work, target)
            is_merged = is_merged and (job.is_accepted or await _is_own(worktree, delivery, work, target))
            apart = [
                commit for commit in job.worktree.stacked_on if not await repository.is_ancestor(root, commit, target)
            ]
            was_squashed = len(await stacking.unlanded(root, apart, target)) < len(apart)
            paths = known.paths if known and known.work == work else await _paths_of(root, work)
        except (ConfigError, WorkspaceError):
            return None  # a landing says what is wrong with the repository
        self._known[job.id] = Comparison(target, work, is_merged, was_squashed, paths)
        self._unaffected_until[job.id] = target
        return self._known[job.id]

    async def outdated(self) -> set[str]:
        """The delivered cards that a move of their merge branch may concern. No event tells of such a move."""
        outdated, by_project = set(), defaultdict(list)
        for job in self._runtime.store.jobs.delivered_on_branches():
            if worktree := worktree_of(job):
                by_project[job.project, worktree.root].append(job)
        for (_, root), jobs in by_project.items():
            with suppress(ConfigError, WorkspaceError):
                outdated |= await self._outdated_in(root, jobs)
        return outdated

    async def _outdated_in(self, root: Path, jobs: list[JobRecord]) -> set[str]:
        target, outdated = await merge_target(self._runtime.config, jobs[0], root), set()
        behind = {job.id: (job, tree.ref) for job in jobs if (tree := worktree_of(job))}
        behind = {key: each for key, each in behind.items() if self._unaffected_until.get(key) != target}
        tips = await history.branch_tips(root, [ref for _, ref in behind.values()]) if behind else {}
        touched: dict[str, set[str] | None] = {}
        for job, ref in behind.values():
            known, since = self._known.get(job.id), self._unaffected_until.get(job.id)
            if since and since not in touched:
                touched[since] = await self._touched_by_others(root, since, target)
            is_stacked = bool(job.worktree and job.worktree.stacked_on)
            if known and since and not may_differ(known, tips.get(ref), touched[since], is_stacked=is_stacked):
                self._unaffected_until[job.id] = target
            else:
                outdated.add(job.id)
        return outdated

    async def _touched_by_others(self, root: Path, before: str, after: str) -> set[str] | None:
        """The paths that the merge branch has changed, but for our own landings. None if it was reset or rewritten."""
        if not (await repository.find_commit(root, before) and await repository.is_ancestor(root, before, after)):
            return None
        gained = {each.id for each in await history.commits(root, after, before)}
        if len(gained) > MAX_FOLLOWED_COMMITS:
            return None
        others = gained - await target_watch.landed_by_us(self._runtime.store.jobs, root, gained)
        return await history.paths_changed_by(root, others) if others else set()


def may_differ(known: Comparison, tip: str | None, touched: set[str] | None, *, is_stacked: bool) -> bool:
    """Whether a new comparison could have another result. Only a commit that touches the work's paths can bring it."""
    if touched is None or known.is_merged or tip != known.work.tip:
        return True
    return bool(touched) and (is_stacked or known.paths is None or not touched.isdisjoint(known.paths))


async def _paths_of(root: Path, work: Delivery) -> frozenset[str] | None:
    paths = await changed_paths(root, str(work.start), str(work.tip))
    return frozenset(paths) if len(paths) <= MAX_PATHS else None


async def _is_merged(root: Path, work: Delivery, target: str) -> bool:
    return await has_gained(root, str(work.start), str(work.tip), target)


async def _is_own(worktree: Worktree, delivery: Delivery, work: Delivery, target: str) -> bool:
    """Whether a branch that has moved still holds the card's work. One that was reset to ``target`` holds none."""
    root = worktree.root
    if work == delivery or await _is_merged(root, delivery, target):
        return True
    delivered, present = [await history.commits(root, str(each.tip), str(each.start)) for each in (delivery, work)]
    was_rebased = bool({each[1:] for each in delivered} & {each[1:] for each in present})
    return was_rebased or (bool(delivered) and work.tip in await history.made_on(root, worktree.ref))
