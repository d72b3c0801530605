"""What has become of cards that a human accepted."""

from collections.abc import Sequence
from dataclasses import dataclass

from loopstate.followed import FollowedTable
from loopstate.job import Job
from loopstate.lifecycle.format2 import record_of
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Closed, Ending, Lane, Phase, Returned, Succeeded
from loopstate.lifecycle.table import JobTable
from loopstate.lifecycle.waits import WaitCode
from loopstate.pull_requests import PullRequest, PullState
from loopstate.queue import Queue
from supervisor.foundation.card import Card
from supervisor.foundation.text import one_line
from supervisor.workspace.git import listed


@dataclass(frozen=True)
class LandingNews:
    outcome: str  # completes a sentence that begins with the card's identifier
    went_back: bool = False


def how_it_landed(landing: Job | None) -> str | None:
    return describe_landing(record_of(landing))


def describe_landing(landing: JobRecord | None) -> str | None:
    if not (
        landing and landing.spec.checkout.repository and landing.subject.tip and isinstance(landing.state, Succeeded)
    ):
        return None
    return landing.state.note or f"merged into {landing.spec.landing.merge_ref}"


def describe_merge(pull: PullRequest | None) -> str | None:
    return f"merged into {pull.base} by {pull.url}" if pull and pull.state == PullState.MERGED else None


def landing_news(queue: Queue, card: Card) -> LandingNews | None:
    """How the card's landing ended or why it waits, or None while it is under way."""
    jobs = JobTable(queue.db)
    if (job := jobs.get(card.id)) is None:
        return LandingNews("is done")
    state, landing = job.state, jobs.landing_of(job)
    if isinstance(state, Closed) and state.ending == Ending.CANCELLED:
        return LandingNews(f"was cancelled. {state.reason or 'It did not land.'}", went_back=True)
    if isinstance(state, Closed) and state.ending == Ending.LOST:
        return LandingNews("did not land: it was deleted, or taken by someone else.", went_back=True)
    if isinstance(state, Closed) and not state.reason:
        how = describe_landing(landing) or describe_merge(
            FollowedTable(queue.db, "pull_requests", PullRequest).get(job.id)
        )
        how = f"it has queued {', '.join(job.work.queued)}" if job.work.queued else how
        return LandingNews(f"is done: {how}" if how else "is done")
    if job.work.consent and not job.is_accepted and (isinstance(state, Returned) or job.is_active):
        return LandingNews("is accepted. It is brought up to date and checked again, and then merged.")
    if isinstance(state, Returned):
        return LandingNews(f"did not land. {state.why}", went_back=True)
    has_new_round = job.spec.claim.round > card.round and not (job.is_accepted or job.has_landed)
    if has_new_round or not job.is_delivered:  # it has already been worked on again, or was closed without a merge
        failure = (failed := jobs.landing_that_returned(job)) and getattr(failed.state, "reason", None)
        why = getattr(state, "reason", None) or job.conversation.next_message or failure
        return LandingNews(f"did not land. {why or 'It has gone into a new round.'}", went_back=True)
    if job.wait and job.wait.code == WaitCode.ELSEWHERE:
        return LandingNews(f"did not land. {job.wait.text}", went_back=True)
    if landing and landing.is_active and (wait := landing.wait) and wait.until and wait.code != WaitCode.RETRY:
        return LandingNews(f"is accepted, and waits. {wait.text}")
    is_batched = landing is not None and landing.card_id != job.id
    return LandingNews(f"waits. {job.wait.text}") if job.wait and not is_batched else None


def landing_progress(jobs: JobTable, cards: Sequence[Card]) -> list[str]:
    """What the landings of these cards are running now, in a sentence each."""
    ids = {card.id for card in cards}
    under_way = [job for job in jobs.active() if job.lane == Lane.LANDING and ids.intersection(job.card_ids)]
    return [sentence for landing in under_way if (sentence := _describe_step(landing))]


def _describe_step(landing: JobRecord) -> str | None:
    names = [spec.card.identifier for spec in landing.batch_specs]
    recipe, passed = landing.recipe, landing.work.checks_passed
    who = f"{len(names)} cards together ({listed(names, 5)})" if landing.work.batch else names[0]
    if landing.is_suspect:
        who += ", to find the card that made a batch fail"
    if landing.is_running and landing.step == Phase.SETUP and recipe.setup:
        return f"Setting up {who}"
    if landing.is_running and landing.step == Phase.CHECK and passed < len(recipe.verify):
        return f"Checking {who}: {one_line(recipe.verify[passed], 60)}"
    return None
