"""Which cards belong in a report, and in which of its groups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from loopstate.job import Job, Lane
from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status
from supervisor.loop.deliveries import landing_of
from supervisor.loop.limits import Limits, describe_hold
from supervisor.loop.questions import written_question
from supervisor.operations.recorded import recorded_cards
from supervisor.operations.waiting import lands_unaided, why_capped


class Group(StrEnum):
    """In the report's order."""

    QUESTION = "question"
    BLOCKED = "blocked"
    REVIEW = "review"
    DONE = "done"
    UNFINISHED = "unfinished"
    CANCELLED = "cancelled"
    WAITING = "waiting"


NEEDS_USER = (Group.QUESTION, Group.BLOCKED, Group.REVIEW)

AT_A_GLANCE = 200  # cards of each status, and of those that we ask for one by one

# Cards with these statuses are reported however old, in this group unless our records say more.
_OPEN: dict[str, Group] = {
    Status.AWAITING: Group.QUESTION,
    Status.BLOCKED: Group.BLOCKED,
    Status.IN_REVIEW: Group.REVIEW,
    Status.IN_PROGRESS: Group.WAITING,
    Status.TODO: Group.WAITING,
}
_GROUP_BY_STATUS: dict[str, Group] = {
    Status.AWAITING: Group.QUESTION,
    Status.BLOCKED: Group.BLOCKED,
    Status.DONE: Group.DONE,
    Status.CANCELED: Group.CANCELLED,
}


@dataclass(frozen=True)
class Survey:
    groups: dict[Group, list[Card]]
    reviews: Sequence[Card] = ()
    unread: Counter[Group] = field(default_factory=Counter)  # cards that the board only counted

    @property
    def counts(self) -> dict[Group, int]:
        return {group: len(cards) + self.unread[group] for group, cards in self.groups.items()}


async def survey_board(config: Config, store: Store, board: BoardClient, since: float) -> Survey:
    """Reads each card that our records bear on. Any other's status tells its group, so a count of those is enough."""
    ran = set(store.ledger.cards_run_since(since))
    ours = ran | {job.id for job in store.queue.delivered()}
    digest = await board.digest(AT_A_GLANCE if len(ours) <= AT_A_GLANCE else None)
    cards = {card.id: card for card in digest.cards}
    cards |= {card.id: card for card_id in ours - cards.keys() if (card := await board.card(card_id))}
    unread = Counter(digest.counts) - Counter(card.status for card in cards.values())
    reported = [card for card in cards.values() if card.type != "review" and (card.status in _OPEN or card.id in ran)]
    unread_groups = Counter(_OPEN[status] for status in unread.elements() if status in _OPEN)
    return Survey(_grouped(config, store, reported, ran), digest.reviews, unread_groups)


def survey_records(config: Config, store: Store, since: float) -> Survey:
    ran = set(store.ledger.cards_run_since(since))
    return Survey(_grouped(config, store, recorded_cards(store, ran), ran))


def notable_holds(config: Config, store: Store, now: float) -> list[str]:
    """To be outside HOURS in the morning is no news."""
    return [describe_hold(hold, now) for hold in Limits(config.loop, store, now).holds if hold.cause != "hours"]


def _grouped(config: Config, store: Store, cards: Sequence[Card], ran: set[str]) -> dict[Group, list[Card]]:
    groups: dict[Group, list[Card]] = {group: [] for group in Group}
    running = filter(None, (store.queue.job(run.job_id) for run in store.ledger.open_runs()))
    asking = {job.id for job in running if job.lane == Lane.WORKER and written_question(job)}
    jobs = store.queue.jobs([card.id for card in cards])
    # The period's own cards first, so that old ones never crowd them out.
    for card in sorted(cards, key=lambda card: (card.id not in ran, card.queue_order)):
        if card.status == Status.IN_PROGRESS and card.id in asking:
            group = Group.QUESTION
        elif card.status == Status.IN_REVIEW and not _lands_unaided(config, store, card, jobs.get(card.id)):
            group = Group.REVIEW
        elif card.status in _OPEN and why_capped(config, store, card, jobs.get(card.id)):
            group = Group.REVIEW if card.status == Status.IN_REVIEW else Group.BLOCKED
        else:
            group = _GROUP_BY_STATUS.get(card.status, Group.UNFINISHED if card.id in ran else Group.WAITING)
        groups[group].append(card)
    return groups


def _lands_unaided(config: Config, store: Store, card: Card, job: Job | None) -> bool:
    return lands_unaided(config, card, job, landing_of(store.queue, job) if job else None)
