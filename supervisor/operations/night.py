"""The last day's runs and spend along one time axis, for the dashboard's charts."""

from dataclasses import dataclass

from loopstate.ledger import Run
from loopstate.store import Store

LONGEST = 86_400
SHORTEST = 60
MAX_RUNS = 400
MAX_CARDS = 40


@dataclass(frozen=True)
class Night:
    start: float
    end: float
    runs: dict[str, list[Run]]  # by card identifier, the card that began first at the top
    spending: list[tuple[int, int, float]]  # minute, tokens, dollars
    sleeps: list[tuple[float, float]]  # start, seconds
    is_cut: bool  # only the latest runs are here


def last_night(store: Store, now: float) -> Night | None:
    """From its first run to its last, so that the idle hours around them take no room."""
    latest = store.ledger.runs_since(now - LONGEST, MAX_RUNS)
    card_ids = list(dict.fromkeys(run.subject or run.job_id for run in latest))
    names = {card_id: job.identifier for card_id in card_ids[:MAX_CARDS] if (job := store.jobs.get(card_id))}
    runs: dict[str, list[Run]] = {}
    for run in reversed(latest):
        if name := names.get(run.subject or run.job_id):
            runs.setdefault(name, []).append(run)
    if not runs:
        return None
    start = min(group[0].started_at for group in runs.values())
    end = max(start + SHORTEST, *(run.ended_at or now for run in latest))
    is_cut = len(latest) == MAX_RUNS or len(card_ids) > MAX_CARDS
    spending = store.spending.by_minute(now - LONGEST if is_cut else start)  # whole, though not every run is drawn
    start = min([start, *(minute for minute, _, _ in spending if is_cut)])
    return Night(start, end, runs, spending, store.ledger.sleeps_since(start), is_cut)
