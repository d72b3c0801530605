"""How far an import has come, for whoever wants to show it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Progress:
    text: str = "checking the cards"

    def through(self, cards: Collection[T], verb: str) -> Iterator[T]:
        for number, card in enumerate(cards, 1):
            self.text = f"{verb} card {number:,} of {len(cards):,}"
            yield card
