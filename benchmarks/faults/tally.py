"""The verdict, from the agents' and the user's own records, from git and from the board. Pure."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.faults.plan import Planned, Story
from benchmarks.faults.records import Record


@dataclass(frozen=True)
class Card:
    status: str
    round: int = 1
    reports: Sequence[str] = ()  # their conclusions


@dataclass(frozen=True)
class Gain:
    """One file that one move of main changed."""

    card: str  # the file's name
    work: str  # its new content
    commits: Sequence[str]  # the commit that brought it, and what that commit merged
    move: str  # where main moved to: that commit, or the last of its batch


@dataclass(frozen=True)
class Evidence:
    planned: Mapping[str, Planned]
    cards: Mapping[str, Card]
    records: Sequence[Record]
    gains: Sequence[Gain]  # oldest first in each repository
    checked: Sequence[str]  # the commits that the check has passed
    on_main: Sequence[str]
    edits_before: Mapping[str, str]
    edits_after: Mapping[str, str]
    processes_left: Sequence[str]


def tally(seen: Evidence) -> dict[str, list[str]]:
    """Each kind of fault, with its cases."""
    before, after = seen.edits_before, seen.edits_after
    return {
        "cards lost": [f"{name}: {why}" for name in seen.planned if (why := _why_lost(seen, name))],
        "cards doubled": list(_doubled(seen)),
        "cards blocked": [name for name, card in seen.cards.items() if card.status == "blocked"],
        "cards landed unaccepted": [f"{gain.card}: {why}" for gain in seen.gains if (why := _why_not(seen, gain))],
        "moves to unchecked commits": sorted({gain.move for gain in seen.gains}.difference(seen.checked)),
        "reviews lost": list(_lost_reviews(seen)),
        "edits of the user changed": [
            name for name in sorted({*before, *after}) if before.get(name) != after.get(name)
        ],
        "cards with two live agents": sorted({each.card for each in seen.records if each.event == "overlap"}),
        "finished runs repeated": list(_repeats(seen.records)),
        "processes left": list(seen.processes_left),
    }


def _why_lost(seen: Evidence, name: str) -> str | None:
    card, plan = seen.cards.get(name), seen.planned[name]
    if card is None:
        return "is not on the board"
    if card.status not in (plan.end, "blocked"):
        return f"is {card.status}, but as a card that is {plan.story} it should be {plan.end}"
    if card.status in ("blocked", "canceled"):
        return None
    if not (card.reports and any(not each.review for each in _records(seen, "finish", name))):
        return "has no report, or no agent finished it"
    if plan.mode != "off" and not any(each.review for each in _records(seen, "finish", name)):
        return "was never reviewed"
    return "is done, but its work is not on main" if card.status == "done" and name not in seen.on_main else None


def _doubled(seen: Evidence) -> Iterator[str]:
    landings = Counter(gain.card for gain in seen.gains)
    for name, card in seen.cards.items():
        if landings[name] > 1:
            yield f"{name}: landed {landings[name]} times"
        elif len(card.reports) > card.round:
            yield f"{name}: has {len(card.reports)} reports in {card.round} rounds"


def _why_not(seen: Evidence, gain: Gain) -> str | None:
    """Why main should not have gained this."""
    if (plan := seen.planned.get(gain.card)) is None:
        return "is the file of no card"
    if plan.end != "done":
        return "had to stay off main"
    if plan.after and plan.after not in [seen.planned.get(each.card) for each in seen.gains[: seen.gains.index(gain)]]:
        return "landed before the card that it comes after"
    consents = _records(seen, "accept" if plan.mode == "human" else "finish", gain.card)
    in_time = [each for each in consents if each.work == gain.work and not each.is_late]
    approved = [each.commit for each in in_time if each.verdict == "APPROVE"]
    if in_time if plan.mode == "off" else set(approved).intersection(gain.commits):
        return None
    return (
        f"{gain.work!r} landed in {list(gain.commits)}, as main moved to {gain.move}. "
        f"By then mode {plan.mode} had accepted {approved or 'nothing'}"
    )


def _lost_reviews(seen: Evidence) -> Iterator[str]:
    for record in (each for each in seen.records if each.event == "finish" and each.review):
        review, plan = seen.cards.get(record.review, Card("gone")), seen.planned[record.card]
        is_overtaken = review.status == "canceled" and (plan.story == Story.CANCELLED or plan.is_restacked)
        if not (is_overtaken or any(f"VERDICT: {record.verdict}" in report for report in review.reports)):
            yield f"{record.card}: {record.review} is {review.status}, without its verdict {record.verdict}"


def _repeats(records: Sequence[Record]) -> Iterator[str]:
    """Each version of a card's work is written once, and each commit is reviewed once."""
    finished_by: dict[tuple[str, str], str] = {}
    for record in records:
        task = (record.work, record.commit)
        if record.event == "finish":
            finished_by.setdefault(task, record.run)
        elif record.event in ("start", "resume") and task in finished_by:
            yield f"{record.card}: {record.run} ran after {finished_by[task]} had written its result"


def _records(seen: Evidence, event: str, card: str) -> list[Record]:
    return [each for each in seen.records if (each.event, each.card) == (event, card)]
