"""Our copy of the cards that matter, kept current by rereading those that events name."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from supervisor.foundation.card import Card
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import Status

if TYPE_CHECKING:
    from supervisor.foundation.transport.events import BoardEvent

REREAD_ALL_FROM = 50  # changed cards, past which one list is quicker
_UNINTERESTING = ("session_registered", "session_closed", "task_heartbeat")


@dataclass
class CardCache:
    cards: dict[str, Card | None] = field(default_factory=dict)
    predecessor_ids: dict[str, tuple[str, ...]] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)
    relinked: set[str] = field(default_factory=set)
    is_listed: bool = False
    stale: dict[str, int] | None = None  # each stale claim's card, and its version then; None until asked
    may_have_epics: bool = True  # until whoever listens has found no open one
    on_epic_news: Callable[[], None] = lambda: None

    def note(self, event: "BoardEvent") -> bool:
        """Mark the event's card to be read again, and return whether the event matters."""
        if event.card_id is None or event.name in _UNINTERESTING:
            return False
        self.changed.add(event.card_id)
        if event.name.startswith("relation_"):
            self.relinked.add(event.card_id)
        return True

    def relist(self) -> None:
        """Have the next refresh list all cards, and not only read those that events named."""
        self.is_listed = False

    def forget(self) -> None:
        """Read everything again. After a gap in the events, nothing that we know can be trusted."""
        self.is_listed, self.may_have_epics = False, True
        self.relinked.update(self.predecessor_ids)

    async def refresh(self, board: BoardClient, *, with_reviews: bool = False) -> None:
        statuses = [Status.TODO, Status.IN_PROGRESS, *[Status.IN_REVIEW] * with_reviews]
        # Taken before the first request: an event that comes during it counts for the next pass.
        changed, self.changed = self.changed, set()
        was_listed, self.is_listed = self.is_listed, True
        try:
            if was_listed and len(changed) < REREAD_ALL_FROM:
                for card_id in changed:
                    self.cards[card_id] = card = await board.card(card_id)
                    self.may_have_epics |= card is not None and card.type == "epic"
            else:
                self.cards = {card.id: card for card in await board.cards(statuses)}
                self.may_have_epics |= bool(changed)  # the list may leave out an epic that is in review
                self.stale = None
                self.relinked.update(self.predecessor_ids.keys() - self.cards.keys())
        except BaseException:
            self.is_listed, self.may_have_epics = False, True
            raise
        if self.may_have_epics and (changed or not was_listed):
            self.on_epic_news()
        while self.relinked:
            self.predecessor_ids.pop(self.relinked.pop(), None)

    def with_status(self, status: Status) -> list[Card]:
        return [card for card in self.cards.values() if card and card.status == status]

    async def stale_among(self, board: BoardClient, cards: Sequence[Card], names: Collection[str]) -> list[Card]:
        """The cards whose claim the board calls stale.

        A heartbeat makes no event but raises the version, so a card counts only at the version that was judged.
        """
        if self.stale is None:
            # Asked for each of our names that holds a card. Any of them also finds claims that are stale for all.
            holding = {name for name in names for card in cards if name.casefold() == (card.holder or "").casefold()}
            asked = sorted(holding) or ([min(names)] if cards else [])
            ids = {card_id for name in asked for card_id in await board.stale_claims(name)}
            self.stale = {card.id: card.version for card in cards if card.id in ids}
        return [card for card in cards if self.stale.get(card.id) == card.version]

    async def card(self, board: BoardClient, card_id: str) -> Card | None:
        if card_id not in self.cards:
            self.cards[card_id] = await board.card(card_id)
        return self.cards[card_id]

    async def predecessors(self, board: BoardClient, cards: Sequence[Card]) -> dict[str, list[Card]]:
        found: dict[str, list[Card]] = {}
        for card in cards:
            if card.id not in self.predecessor_ids:
                try:
                    self.predecessor_ids[card.id] = await board.predecessors(card.id)
                except BoardError:
                    self.is_listed = False
                    raise
            before = [await self.card(board, card_id) for card_id in self.predecessor_ids[card.id]]
            found[card.id] = [predecessor for predecessor in before if predecessor]
        return found
