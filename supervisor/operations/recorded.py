"""For when the board is out of reach: the cards as we last left them."""

from collections.abc import Iterable

from loopstate.job import Job, Lane, Phase, Result, Return
from loopstate.store import Store
from supervisor.foundation.card import META_MARK, Card
from supervisor.foundation.vocabulary import Status
from supervisor.loop.deliveries import landing_of

FROM_RECORDS = "The board is out of reach, so this comes from Meerkat's own records, and cards may be missing."
UNKNOWN = "unknown"


def recorded_cards(store: Store, also: Iterable[str]) -> list[Card]:
    """Those that are under way or delivered, and those with these ids."""
    queue = store.queue
    jobs = queue.jobs(also) | {job.id: job for job in (*queue.active(), *queue.delivered())}
    return [_card(job, _status(job, landing_of(queue, job))) for job in jobs.values() if job.lane == Lane.WORKER]


def _card(job: Job, status: str) -> Card:
    order = job.order
    fields = (order.identifier, order.project, order.title)
    return Card(job.id, *fields, status=status, acceptance_mode="human", meta={META_MARK: order.mark})


def _status(job: Job, landing: Job | None) -> str:
    if job.is_active:
        return Status.TODO if job.phase == Phase.CLAIM else Status.IN_PROGRESS
    if job.result == Result.ASKED:
        return Status.AWAITING
    if job.result == Result.FAILED:
        return Status.BLOCKED
    if job.is_delivered and job.sent_back:
        return Status.BLOCKED if job.returned_for == Return.BLOCK else Status.TODO
    if job.is_delivered:
        return Status.IN_REVIEW
    return Status.DONE if landing and landing.result == Result.PASSED else UNKNOWN
