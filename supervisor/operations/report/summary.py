"""The report in a few lines, for NOTIFY. The supervisor imports this, so it leaves the renderers and git alone."""

import time
from collections.abc import Iterator
from contextlib import suppress

from loopstate.lifecycle.waits import WaitCode
from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.hours import clock_time
from supervisor.foundation.text import count, duration, one_line
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import CARDS_ARE_STUCK
from supervisor.foundation.warning_text import warning_gist
from supervisor.operations.card_evidence import warning_as_json, warnings_of
from supervisor.operations.recorded import FROM_RECORDS
from supervisor.operations.report.period import default_start
from supervisor.operations.report.survey import NEEDS_USER, Group, Survey, notable_holds, survey_board, survey_records
from supervisor.operations.spend import describe_spend

NAMED_CARDS = 3

COUNTED_AS = {
    Group.QUESTION: "to answer",
    Group.BLOCKED: "blocked",
    Group.REVIEW: "to review",
    Group.DONE: "done",
    Group.UNFINISHED: "unfinished",
    Group.CANCELLED: "cancelled",
    Group.WAITING: "did not run",
}


async def summarize(config: Config, store: Store, board: BoardClient | None) -> str:
    now = time.time()
    since, from_board = default_start(config.loop.hours, now), None
    with suppress(MeerkatError):
        from_board = await survey_board(config, store, board, since) if board else None
    survey = from_board or survey_records(config, store, since)
    tallies = {group: f"{total:,} {COUNTED_AS[group]}" for group, total in survey.counts.items() if total}
    needs = [f"{tally} ({_names(survey.groups[group])})" for group, tally in tallies.items() if group in NEEDS_USER]
    others = [tally for group, tally in tallies.items() if group not in NEEDS_USER]
    spent, slept = store.spending.since(since), store.ledger.slept_since(since)
    queued = (wait for wait in store.jobs.waits().values() if wait.code != WaitCode.LANDING_REFUSED)
    stuck = [wait.reason.partition("\n")[0] for wait in queued if not wait.is_passing]
    lines = (
        "" if from_board else FROM_RECORDS,
        f"Needs you: {', '.join(needs)}." if needs else "" if stuck else "No card needs you.",
        f"{CARDS_ARE_STUCK}: {one_line(stuck[0])}" if stuck else "",
        *notable_holds(config, store, now),
        f"Since {clock_time(since, now)}: {', '.join(others)}." if others else "",
        *_warned(config, store, survey),
        f"Spent since {clock_time(since, now)}: {describe_spend(spent)}." if spent.tokens else "",
        f"The machine slept for {duration(slept)}." if slept else "",
        "Read it all with: meerkat report",
    )
    return "\n".join(filter(None, lines))


def _warned(config: Config, store: Store, survey: Survey) -> Iterator[str]:
    """Name the cards that have a warning that holds, so that none passes for plainly done or ready."""
    cards = [card for group, cards in survey.groups.items() if group != Group.CANCELLED for card in cards]
    jobs = store.jobs.get_many(card.id for card in cards)
    warned = [
        f"{one_line(card.identifier)}: {warning_gist(warning_as_json(config, first))}"
        for card in cards
        if (job := jobs.get(card.id))
        for first in warnings_of(job, store.jobs.landing_of(job))[:1]
        if first.holds
    ]
    yield from warned[:NAMED_CARDS]
    if rest := warned[NAMED_CARDS:]:
        yield f"And {count(len(rest), 'more card')} with a warning that holds."


def _names(cards: list[Card]) -> str:
    names = ", ".join(one_line(card.identifier) for card in cards[:NAMED_CARDS])
    return f"{names}, …" if len(cards) > NAMED_CARDS else names
