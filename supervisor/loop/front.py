"""The front of the queue, so that a pass weighs few cards however long the queue is. Pure.

Cards that are alike meet the same holds, budgets and slots. Once enough of them have been turned away, so would the
rest be, and those get one reason between them.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass

from loopstate.queue import Wait
from supervisor.foundation.card import Card

EXPLAINED = 30  # of alike cards that wait, this many have a reason of their own


def rest_of(project: str) -> str:
    """The key of the wait that stands for a project's cards behind the front."""
    return f"rest:{project}"


@dataclass(frozen=True)
class Front:
    cards: list[Card]
    cut: dict[Hashable, Card]  # for each likeness with cards left out, the last that was taken

    @classmethod
    def of(cls, queue: Iterable[Card], slots: int, held_alone: Collection[str]) -> "Front":
        """A card that waits for a reason of its own says nothing about those behind it, and so is not counted."""
        cards, counts, last, cut = [], Counter[Hashable](), {}, {}
        for card in queue:
            likeness = card.likeness
            if counts[likeness] < slots + EXPLAINED:
                cards.append(card)
                counts[likeness] += card.id not in held_alone
                last[likeness] = card
            else:
                cut[likeness] = last[likeness]
        return cls(cards, cut)

    def is_deep_enough(self, waits: Collection[str], held_alone: Collection[str]) -> bool:
        return all(card.id in waits and card.id not in held_alone for card in self.cut.values())

    def waits_behind(self, waits: Mapping[str, Wait]) -> dict[str, Wait]:
        return {
            rest_of(card.project): Wait(f"It is far back in the queue. Of those ahead: {wait.reason}", is_passing=True)
            for card in self.cut.values()
            if (wait := waits.get(card.id))
        }
