"""Looking at a delivered card: on the board, and in its repository."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Accepted, Delivered, Delivery, Proposed, Reviewing
from loopstate.lifecycle.waits import WaitCode
from supervisor.foundation.card import Card
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, Status
from supervisor.loop.acceptance.observe_forge import observe_forge, standing_consent
from supervisor.loop.acceptance.observed import Merge, Observed, Review
from supervisor.loop.host.branches import branch_fault, shown_range
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_branch, merge_target, needs_pull_request, project_of
from supervisor.loop.jobs import target_watch
from supervisor.loop.runtime import Runtime
from supervisor.workspace import history, repository
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.merging import stacking
from supervisor.workspace.merging.merge_detection import has_gained
from supervisor.workspace.worktrees.worktree import Worktree

_BRANCH_WAITS = (WaitCode.BRANCH_GONE, WaitCode.BRANCH_REWRITTEN, WaitCode.UNPUSHED_BASE, WaitCode.REMOTE)


class _Comparison(NamedTuple):
    """A branch compared with its merge branch. That is slow, and the answer changes only with the commits."""

    target: str
    work: Delivery
    is_merged: bool
    was_squashed: bool


class Observer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._comparisons: dict[str, _Comparison] = {}

    def forget(self, job_id: str) -> None:
        self._comparisons.pop(job_id, None)

    async def observe(self, board: BoardClient, job: JobRecord) -> Observed:
        jobs = self._runtime.store.jobs
        card = await board.card(job.id)
        seen = Observed(job, card, landing=jobs.landing_of(job))
        if card is None:
            return seen
        seen = replace(seen, reviews=await reviews_of(board, card))
        if card.status not in DELIVERED_STATUSES:
            return seen
        before = [(each, jobs.get(each.id)) for each in await board.predecessor_cards(card.id)]
        root = job.spec.checkout.repository
        tips = {commit for each, its_job in before if its_job and (commit := its_job.checked_commit(each.round, root))}
        is_settled = all(each.status in DELIVERED_STATUSES for each, _ in before)
        comparison = await self._compare(job)
        merge = None
        if comparison and comparison.is_merged:
            merge = Merge(comparison.target, comparison.work, merge_branch(project_of(self._runtime.config, job)))
        seen = replace(
            seen,
            merge=merge,
            may_be_a_runs_merge=merge is not None and await self._may_be_a_runs_merge(seen, merge),
            is_compared=comparison is not None,
            unlanded_predecessors=[
                each for each, its_job in before if each.status != Status.DONE or (its_job and its_job.is_delivered)
            ],
            has_outdated_work=is_settled and not tips <= set(job.spec.predecessors),
            was_squashed=is_settled and comparison is not None and comparison.was_squashed,
            branch_fault=await branch_fault(job) if isinstance(job.state, Accepted) else None,
        )
        seen = await self._with_forge(seen) if root else seen
        if seen.pull and not seen.pull.is_followed:  # its closing may have cancelled the card since that was read
            return replace(seen, card=await board.card(job.id))
        return seen

    async def _with_forge(self, seen: Observed) -> Observed:
        job, project = seen.job, None
        with suppress(ConfigError):  # a landing says what is wrong with the project
            project = project_of(self._runtime.config, job)
        if project is None or not (project.follows_remote or isinstance(job.state, Proposed)):
            return seen
        seen = replace(
            seen,
            is_pushed_to_land=project.follows_remote,
            lands_by_pull_request=needs_pull_request(project, job),
            pull=self._runtime.store.pull_requests.get(job.id),
            consent_of=await standing_consent(job) if isinstance(job.state, Delivered) else None,
        )
        if isinstance(job.state, Proposed):
            with suppress(ConfigError, WorkspaceError):
                return replace(seen, forge=await observe_forge(self._runtime, project, seen))
        return seen

    async def _may_be_a_runs_merge(self, seen: Observed, merge: Merge) -> bool:
        job, runtime = seen.job, self._runtime
        if not isinstance(job.state, Delivered | Reviewing):
            return False
        root, branch = Path(str(job.spec.checkout.repository)), merge.branch or "HEAD"
        was_reviewed = any(runtime.store.ledger.runs_of(each.card.id) for each in seen.reviews)
        if await target_watch.may_be_reviewers_merge(root, merge.work, branch, was_reviewed=was_reviewed):
            return True
        return await target_watch.may_be_successors_merge(runtime, job)

    async def with_moved_target(self) -> set[str]:
        """The delivered cards whose merge branch has moved, or that wait for their own. No event tells of either."""
        moved, targets = set(), {}
        for job in self._runtime.store.jobs.delivered_on_branches():
            if worktree := worktree_of(job):
                with suppress(MeerkatError):
                    if job.project not in targets:
                        targets[job.project] = await merge_target(self._runtime.config, job, worktree.root)
                    known = self._comparisons.get(job.id)
                    waits_for_branch = job.wait and job.wait.code in _BRANCH_WAITS
                    if known is None or known.target != targets[job.project] or waits_for_branch:
                        moved.add(job.id)
        return moved

    async def _compare(self, job: JobRecord) -> _Comparison | None:
        """Whether the card's work is on the merge branch, and whether work that it builds on got there squashed."""
        worktree, delivery = worktree_of(job), job.delivery
        if not (worktree and job.worktree and delivery and delivery.start and delivery.tip):
            return None
        root, config = worktree.root, self._runtime.config
        try:
            target = await merge_target(config, job, root)
            # Once the work is accepted, or found merged by a run, a later commit on the branch changes nothing.
            work = await shown_range(config, job) if isinstance(job.state, Delivered | Reviewing) else job.accepted
            assert work
            if (known := self._comparisons.get(job.id)) and (known.target, known.work) == (target, work):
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
        except (ConfigError, WorkspaceError):
            return None  # a landing says what is wrong with the repository
        self._comparisons[job.id] = _Comparison(target, work, is_merged, was_squashed)
        return self._comparisons[job.id]


async def reviews_of(board: BoardClient, card: Card) -> list[Review]:
    reviews = []
    # A board that does not know the filter answers with every card.
    found = [each for each in await board.cards(review_of=card.id) if each.review_of == card.id]
    for review in sorted(found, key=lambda each: (each.created_at, each.identifier)):
        is_wanted = review.review_round == card.round and review.status in DELIVERED_STATUSES
        latest = (await board.latest_report(review.id) if is_wanted else None) or {}
        is_met = not any(item.get("status") in ("partial", "not_met") for item in latest.get("acceptance") or ())
        reviews.append(Review(review, str(latest.get("conclusion") or ""), can_be_done=is_met))
    return reviews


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
