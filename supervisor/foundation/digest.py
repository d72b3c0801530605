"""A board at a glance: how many cards each status has, and the first few of them. Pure."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from supervisor.foundation.card import Card
from supervisor.foundation.vocabulary import BY_URGENCY, FINISHED_STATUSES


@dataclass(frozen=True)
class Digest:
    cards: list[Card]  # open ones in the queue's order, and finished ones from the newest
    counts: dict[str, int]
    reviews: list[Card]  # in neither of the above, since a review is shown as a part of the card that it reviews

    @classmethod
    def of(cls, everything: Iterable[Card], limit: int | None = None, offset: int = 0) -> "Digest":
        groups: dict[str, list[Card]] = defaultdict(list, {status: [] for status in BY_URGENCY})
        reviews: list[Card] = []
        for card in everything:
            (reviews if card.type == "review" else groups[card.status]).append(card)
        cards = []
        for status, group in groups.items():
            if status in FINISHED_STATUSES:
                group.sort(key=lambda card: (card.created_at, card.identifier), reverse=True)
            else:
                group.sort(key=lambda card: card.queue_order)
            cards += group[offset:][:limit]
        return cls(cards, {status: len(group) for status, group in groups.items() if group}, reviews)
