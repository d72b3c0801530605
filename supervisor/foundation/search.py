"""Which cards a user is looking for. Pure."""

from collections.abc import Collection
from dataclasses import dataclass

from supervisor.foundation.card import Card


@dataclass(frozen=True)
class Search:
    words: tuple[str, ...] = ()  # casefolded. A card must have them all
    project: str | None = None
    ids: Collection[str] = ()  # cards that have them in what their agent said, which a board does not search

    def finds(self, card: Card) -> bool:
        has_words = card.id in self.ids or has_all(self.words, card.identifier, card.title, card.description)
        return has_words and self.project in (None, card.project)


def has_all(words: Collection[str], *texts: str) -> bool:
    text = "\n".join(texts).casefold()
    return all(map(text.__contains__, words))
