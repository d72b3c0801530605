"""The verdict, from the agents' own records and the cards as the board has them. Pure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    status: str
    reports: int


@dataclass(frozen=True)
class Tally:
    faults: dict[str, list[str]]  # each kind of fault, with its cases
    events: Counter[str]

    @property
    def is_clean(self) -> bool:
        return not any(self.faults.values())


def tally(added: Sequence[str], cards: Mapping[str, Card], records: str, processes_left: Sequence[str]) -> Tally:
    events: Counter[str] = Counter()
    finished_by: dict[str, str] = {}
    overlapping: dict[str, str] = {}
    repeats: dict[str, str] = {}
    for event, card, run in map(str.split, records.splitlines()):
        events[event] += 1
        if event == "overlap":
            overlapping[card] = f"{card}: {run} started beside a live agent"
        elif card in finished_by:
            repeats[run] = f"{card}: {run} ran after {finished_by[card]} had written its result"
        elif event == "finish":
            finished_by[card] = run
    lost = [f"{name}: {why}" for name in added if (why := _why_lost(cards.get(name), name in finished_by))]
    faults = {
        "cards lost": lost,
        "cards with two live agents": list(overlapping.values()),
        "finished runs repeated": list(repeats.values()),
        "processes left": list(processes_left),
    }
    return Tally(faults, events)


def _why_lost(card: Card | None, has_finished: bool) -> str | None:
    if card is None:
        return "is not on the board"
    if card.status != "in_review":
        return f"is {card.status}"
    if not has_finished:
        return "was delivered, but no agent finished it"
    return None if card.reports == 1 else f"has {card.reports} reports"
