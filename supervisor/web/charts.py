"""The geometry of the timeline and the spend chart, in percent of their width and height. Pure."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass

from loopstate.ledger import Outcome, Run
from loopstate.lifecycle.states import Lane, Phase
from supervisor.foundation.text import dollars, duration
from supervisor.operations.night import Night

THINNEST_BAR = 0.6
MOST_TICKS = 4
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)


@dataclass(frozen=True)
class Bar:
    left: float
    width: float
    tone: str
    label: str


@dataclass(frozen=True)
class Timeline:
    rows: dict[str, list[Bar]]
    sleeps: list[Bar]
    ticks: list[tuple[float, str]]
    is_cut: bool
    base_checks: Collection[str] = ()  # the rows that are no card's


@dataclass(frozen=True)
class SpendChart:
    points: str
    total: str


def timeline(night: Night, now: float) -> Timeline:
    rows = {
        card: [_bar(night, run.started_at, run.ended_at or now, _tone(run), _label(run, now)) for run in runs]
        for card, runs in night.runs.items()
    }
    asleep = [(start, seconds) for start, seconds in night.sleeps if start < night.end]
    sleeps = [
        _bar(night, start, start + seconds, "warn", f"asleep for {duration(seconds)}") for start, seconds in asleep
    ]
    base_checks = {name for name, runs in night.runs.items() if runs[0].lane == Lane.BASE_CHECK}
    return Timeline(rows, sleeps, _ticks(night), night.is_cut, base_checks)


def spend_chart(night: Night) -> SpendChart | None:
    """The running total in dollars, or in tokens if nothing has a price."""
    is_priced = any(usd for _, _, usd in night.spending)
    amounts = [(minute, usd if is_priced else tokens) for minute, tokens, usd in night.spending]
    if (total := sum(amount for _, amount in amounts)) <= 0:
        return None
    points, so_far = [(0.0, 100.0)], 0.0
    for minute, amount in amounts:
        points.append((_across(night, minute), points[-1][1]))
        so_far += amount
        points.append((_across(night, minute + 60), 100 * (1 - min(1, so_far / total))))
    path = " ".join(f"{x:.2f},{y:.2f}" for x, y in [*points, (100, 0)])
    return SpendChart(path, dollars(total) if is_priced else f"{total:,.0f} tokens, unpriced")


def _across(night: Night, moment: float) -> float:
    return round(min(100, max(0, 100 * (moment - night.start) / (night.end - night.start))), 2)


def _bar(night: Night, start: float, end: float, tone: str, label: str) -> Bar:
    left = min(_across(night, start), 100 - THINNEST_BAR)
    return Bar(left, round(max(THINNEST_BAR, _across(night, end) - left), 2), tone, label)


def _tone(run: Run) -> str:
    is_expected = run.phase == Phase.CROSS_CHECK and run.outcome == Outcome.FAILED  # new tests should fail on the base
    if run.outcome in (Outcome.FAILED, Outcome.TIMED_OUT, Outcome.LOST) and not is_expected:
        return "bad"
    return "review" if run.lane == Lane.REVIEWER else "active" if run.phase == Phase.WORK else "good"


def _label(run: Run, now: float) -> str:
    what = run.phase if run.lane == Lane.WORKER else run.lane
    return f"{_clock(run.started_at)} {what}: {run.outcome}, {duration((run.ended_at or now) - run.started_at)}"


def _ticks(night: Night) -> list[tuple[float, str]]:
    span = night.end - night.start
    step = 60 * next((minutes for minutes in _TICK_MINUTES if span / (60 * minutes) <= MOST_TICKS), 1440)
    zone = time.localtime(night.start).tm_gmtoff
    first = math.ceil((night.start + zone) / step) * step - zone
    return [(_across(night, moment), _clock(moment)) for moment in range(first, int(night.end) + 1, step)]


def _clock(moment: float) -> str:
    return time.strftime("%H:%M", time.localtime(moment))
