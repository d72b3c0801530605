"""Which cards belong in a report, and in which of its groups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status
from supervisor.loop.limits.current import HOURS, Limits, describe_hold
from supervisor.operations.card_state import NEEDS_USER, Group
from supervisor.operations.recorded import recorded_cards
from supervisor.operations.views import Viewer

__all__ = ["AT_A_GLANCE", "NEEDS_USER", "Group", "Survey", "notable_holds", "survey_board", "survey_records"]

AT_A_GLANCE = 200  # cards of each status, and of those that we ask for one by one

# Cards with these statuses are reported however old, in this group unless our records say more.
_OPEN: dict[str, Group] = {
    Status.AWAITING: Group.QUESTION,
    Status.BLOCKED: Group.BLOCKED,
    Status.IN_REVIEW: Group.REVIEW,
    Status.IN_PROGRESS: Group.WAITING,
    Status.TODO: Group.WAITING,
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
    ours = ran | {job.id for job in store.jobs.delivered()}
    digest = await board.digest(AT_A_GLANCE if len(ours) <= AT_A_GLANCE else None)
    cards = {card.id: card for card in digest.cards}
    cards |= {card.id: card for card_id in ours - cards.keys() if (card := await board.card(card_id))}
    unread = Counter(digest.counts) - Counter(card.status for card in cards.values())
    reported = [card for card in cards.values() if card.type != "review" and (card.status in _OPEN or card.id in ran)]
    unread_groups = Counter(_OPEN[status] for status in unread.elements() if status in _OPEN)
    return Survey(_grouped(Viewer(config, store, digest.reviews), reported, ran), digest.reviews, unread_groups)


def survey_records(config: Config, store: Store, since: float) -> Survey:
    ran = set(store.ledger.cards_run_since(since))
    return Survey(_grouped(Viewer(config, store), recorded_cards(store, ran), ran))


def notable_holds(config: Config, store: Store, now: float) -> list[str]:
    """To be outside HOURS in the morning is no news."""
    return [describe_hold(hold, now) for hold in Limits(config.loop, store, now).holds if hold.cause != HOURS]


def _grouped(viewer: Viewer, cards: Sequence[Card], ran: set[str]) -> dict[Group, list[Card]]:
    groups: dict[Group, list[Card]] = {group: [] for group in Group}
    jobs = viewer.store.jobs.get_many([card.id for card in cards])
    # The period's own cards first, so that old ones never crowd them out.
    for card in sorted(cards, key=lambda card: (card.id not in ran, card.queue_order)):
        groups[viewer.state(card, jobs.get(card.id), has_begun=card.id in ran).group].append(card)
    return groups
