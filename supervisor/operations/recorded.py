"""For when the board is out of reach: the cards as we last left them."""

from collections.abc import Iterable

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Active, Asked, Failed, Lane, Open, Phase, Return, Returned, Succeeded
from loopstate.store import Store
from supervisor.foundation.card import META_MARK, Card
from supervisor.foundation.vocabulary import Status

FROM_RECORDS = "The board is out of reach, so this comes from Meerkat's own records, and cards may be missing."
UNKNOWN = "unknown"


def recorded_cards(store: Store, also: Iterable[str]) -> list[Card]:
    """The cards that are under way or delivered, and those with these ids."""
    table = store.jobs
    jobs = table.get_many(also) | {job.id: job for job in (*table.active(), *table.delivered())}
    return [
        _card(job, _status(job, table.landing_of(job)))
        for job in jobs.values()
        if job.lane in (Lane.WORKER, Lane.RESEARCHER)
    ]


def _card(job: JobRecord, status: str) -> Card:
    fields = (job.identifier, job.project, job.spec.card.title)
    return Card(job.id, *fields, status=status, acceptance_mode="human", meta={META_MARK: job.spec.claim.mark})


def _status(job: JobRecord, landing: JobRecord | None) -> str:
    match job.state:
        case Active(step):
            return Status.TODO if step == Phase.CLAIM else Status.IN_PROGRESS
        case Asked():
            return Status.AWAITING
        case Failed() | Returned(purpose=Return.BLOCK):
            return Status.BLOCKED
        case Returned():
            return Status.TODO
        case Open():
            return Status.IN_REVIEW
    return Status.DONE if landing and isinstance(landing.state, Succeeded) else UNKNOWN
