"""Looking at a delivered card: on the board, and in its repository."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.card import Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, Status
from supervisor.loop.acceptance.decide import Observed, Review
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_target
from supervisor.loop.runtime import Runtime
from supervisor.workspace import repository
from supervisor.workspace.merging import landing, stacking


class _Comparison(NamedTuple):
    """A branch compared with its merge branch. That is slow, and the answer changes only with the commits."""

    commits: tuple[str, str, str]  # the merge branch's, and the start and the tip of the work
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
        return replace(
            seen,
            is_merged=comparison is not None and comparison.is_merged,
            unlanded_predecessors=[
                each for each, its_job in before if each.status != Status.DONE or (its_job and its_job.is_delivered)
            ],
            has_outdated_work=is_settled and not tips <= set(job.spec.predecessors),
            was_squashed=is_settled and comparison is not None and comparison.was_squashed,
            has_lost_branch=await _has_lost_branch(job),
        )

    async def with_moved_target(self) -> set[str]:
        """The delivered cards whose merge branch has moved. No event tells of a merge that the user makes."""
        moved, targets = set(), {}
        for job in self._runtime.store.jobs.delivered_on_branches():
            if worktree := worktree_of(job):
                with suppress(MeerkatError):
                    if job.project not in targets:
                        targets[job.project] = await merge_target(self._runtime.config, job, worktree.root)
                    known = self._comparisons.get(job.id)
                    if known is None or known.commits[0] != targets[job.project]:
                        moved.add(job.id)
        return moved

    async def _compare(self, job: JobRecord) -> _Comparison | None:
        """Whether the card's work is on the merge branch, and whether work that it builds on got there squashed."""
        worktree, delivery = worktree_of(job), job.delivery
        if not (worktree and job.worktree and delivery and delivery.start and delivery.tip):
            return None
        root, start = worktree.root, delivery.start
        try:
            target = await merge_target(self._runtime.config, job, root)
            tip = await repository.find_commit(root, worktree.ref) or delivery.tip
            if (known := self._comparisons.get(job.id)) and known.commits == (target, start, tip):
                return known
            has_work = bool(await repository.diff(root, start, tip, stat=True))
            is_merged = has_work and await landing.is_landed(root, start, tip, target)
            apart = [
                commit for commit in job.worktree.stacked_on if not await repository.is_ancestor(root, commit, target)
            ]
            was_squashed = len(await stacking.unlanded(root, apart, target)) < len(apart)
        except MeerkatError:
            return None  # a landing says what is wrong with the repository
        self._comparisons[job.id] = _Comparison((target, start, tip), is_merged, was_squashed)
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


async def _has_lost_branch(job: JobRecord) -> bool:
    with suppress(MeerkatError):  # a landing says what is wrong with the repository
        if (worktree := worktree_of(job)) and worktree.root.is_dir():
            return await repository.find_commit(worktree.root, worktree.ref) is None
    return False
