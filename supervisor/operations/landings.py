"""What has become of cards that a human accepted."""

from dataclasses import dataclass

from loopstate.job import Job, Result
from loopstate.queue import Queue
from supervisor.foundation.card import Card
from supervisor.loop.deliveries import landing_of


@dataclass(frozen=True)
class LandingNews:
    outcome: str  # goes on from the card's identifier
    went_back: bool = False


def how_it_landed(landing: Job | None) -> str | None:
    if not (landing and landing.order.repository and landing.result == Result.PASSED):
        return None
    return landing.summary or f"merged into {landing.order.merge_ref}"


def landing_news(queue: Queue, card: Card) -> LandingNews | None:
    """None while it is under way."""
    job = queue.job(card.id)
    landing = landing_of(queue, job) if job else None
    if job is None or (job.is_closed and not job.reason):
        how = how_it_landed(landing)
        return LandingNews(f"is done: {how}" if how else "is done")
    if job.sent_back or not job.is_delivered:
        return LandingNews(f"did not land. {job.sent_back or job.feedback or job.reason or ''}", went_back=True)
    if landing and landing.is_parked and landing.not_before:
        return LandingNews(f"is accepted, and waits. {landing.reason}")
    if job.reason and not (landing and landing.result != Result.PASSED):
        return LandingNews(f"waits. {job.reason}")
    return None
