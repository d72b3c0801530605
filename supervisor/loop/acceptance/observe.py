"""Looking at a delivered card: on the board, and in its repository."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Accepted, Delivered, Proposed, Reviewing
from supervisor.foundation.card import Card
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, Status
from supervisor.loop.acceptance.comparisons import Comparisons
from supervisor.loop.acceptance.observe_forge import observe_forge, standing_consent
from supervisor.loop.acceptance.observed import Merge, Observed, Review
from supervisor.loop.host.branches import branch_fault
from supervisor.loop.host.projects import merge_branch, needs_pull_request, project_of
from supervisor.loop.jobs import target_watch
from supervisor.loop.runtime import Runtime
from supervisor.workspace.git import WorkspaceError


class Observer:
    def __init__(self, runtime: Runtime, comparisons: Comparisons) -> None:
        self._runtime, self._comparisons = runtime, comparisons

    async def observe(self, board: BoardClient, job: JobRecord) -> Observed:
        jobs = self._runtime.store.jobs
        card = await board.card(job.id)
        seen = Observed(job, card, landing=jobs.landing_of(job))
        if card is None:
            return seen
        seen = replace(seen, reviews=await reviews_of(board, card))
        if card.status not in DELIVERED_STATUSES:
            return seen
        before = await self._predecessors(board, card)
        root = job.spec.checkout.repository
        tips = {commit for each, its_job in before if its_job and (commit := its_job.checked_commit(each.round, root))}
        is_settled = all(each.status in DELIVERED_STATUSES for each, _ in before)
        comparison = await self._comparisons.of(job)
        merge = None
        if comparison and comparison.is_merged:
            merge = Merge(comparison.target, comparison.work, merge_branch(project_of(self._runtime.config, job)))
        seen = replace(
            seen,
            merge=merge,
            may_be_a_runs_merge=merge is not None and await self._may_be_a_runs_merge(seen, merge),
            is_compared=comparison is not None,
            unlanded_predecessors=await self._unlanded(board, before),
            has_outdated_work=is_settled and not tips <= set(job.spec.predecessors),
            was_squashed=is_settled and comparison is not None and comparison.was_squashed,
            branch_fault=await branch_fault(job) if isinstance(job.state, Accepted) else None,
        )
        seen = await self._with_forge(seen) if root else seen
        if seen.pull and not seen.pull.is_followed:  # its closing may have cancelled the card since that was read
            return replace(seen, card=await board.card(job.id))
        return seen

    async def _predecessors(self, board: BoardClient, card: Card) -> list[tuple[Card, JobRecord | None]]:
        return [(each, self._runtime.store.jobs.get(each.id)) for each in await board.predecessor_cards(card.id)]

    async def _unlanded(self, board: BoardClient, cards: Sequence[tuple[Card, JobRecord | None]]) -> list[Card]:
        """A card whose pull request was merged into its predecessor's branch is done, but lands only with that card."""
        found = []
        for card, job in cards:
            if card.status != Status.DONE or (job and job.is_delivered):
                found.append(card)
            elif (pull := self._runtime.store.pull_requests.get(card.id)) and pull.is_merged_into_card:
                found += await self._unlanded(board, await self._predecessors(board, card))
        return list({card.id: card for card in found}.values())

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
