"""The head of the queue, so that a pass weighs few cards however long the queue is. Pure.

Cards that are alike meet the same holds, budgets and slots. Once enough of them have been turned away, so would the
rest be, and those get one wait between them.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass

from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.card import Card
from supervisor.loop.scheduling.snapshot import Plan

EXPLAINED = 30  # of alike cards that wait, this many have a wait of their own


def rest_of(project: str) -> str:
    """The key of the wait that stands for a project's cards behind the head."""
    return f"rest:{project}"


@dataclass(frozen=True)
class QueueHead:
    cards: list[Card]
    last_taken: dict[Hashable, Card]  # for each sort of card of which some were left out

    @classmethod
    def of(cls, queue: Iterable[Card], slots: int, waiting_alone: Collection[str]) -> "QueueHead":
        """A card that waits for a reason of its own says nothing about those behind it, and so is not counted."""
        cards, counts, last, last_taken = [], Counter[Hashable](), {}, {}
        for card in queue:
            sort = card.likeness
            if counts[sort] < slots + EXPLAINED:
                cards.append(card)
                counts[sort] += card.id not in waiting_alone
                last[sort] = card
            else:
                last_taken[sort] = last[sort]
        return cls(cards, last_taken)

    def covers_every_startable_card(self, plan: Plan) -> bool:
        return all(card.id in plan.waits and card.id not in plan.waiting_alone for card in self.last_taken.values())

    def waits_behind(self, plan: Plan) -> dict[str, Wait]:
        return {
            rest_of(card.project): Wait.of(
                WaitCode.FAR_BACK, f"It is far back in the queue. Of those ahead: {wait.reason}", detail=wait.detail
            )
            for card in self.last_taken.values()
            if (wait := plan.waits.get(card.id))
        }
