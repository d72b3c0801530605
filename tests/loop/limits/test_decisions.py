"""The pure side of budgets, hours and holds."""

import time
from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopstate.job import Lane, Phase
from loopstate.ledger import Run
from loopstate.spending import Spend
from loopstate.store import open_store
from supervisor.agents.events import Cause, Failure
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.hours import Hours, budget_day
from supervisor.foundation.layers import Layer
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.vocabulary import PREFIX
from supervisor.loop.limits import budget
from supervisor.loop.limits.holds import hold_for
from supervisor.operations.spend import describe_spend

RUN = Run("run", "card", "shop", Lane.WORKER, Phase.WORK, "claude", "claude", started_at=0)


def settings(**values):
    return LoopSettings.from_layers([Layer.of_values("here", {PREFIX + key: text for key, text in values.items()})])


@pytest.fixture
def berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield lambda text: datetime.fromisoformat(text).timestamp()
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("text", "amount"),
    [("$5", 5), ("5.00", 5), ("$ 0.50 # at night", 0.5), ("1,000", 1000), ("5 USD", 5), ("0", 0), ("off", None)],
)
def test_dollars_are_read_as_people_write_them(text, amount):
    assert settings(CARD_BUDGET_USD=text).card_budget_usd == amount


@pytest.mark.parametrize(
    ("text", "tokens"), [("2M", 2_000_000), ("1.5m", 1_500_000), ("500k", 500_000), ("2_000", 2000)]
)
def test_tokens_are_read_as_people_write_them(text, tokens):
    assert settings(DAILY_BUDGET_TOKENS=text).daily_budget_tokens == tokens


@pytest.mark.parametrize(
    ("key", "text"),
    [("DAILY_BUDGET_USD", text) for text in ("-5", "$-5", "five", "5,50", "nan", "inf", "$", "k")]
    + [("CARD_BUDGET_TOKENS", text) for text in ("-1", "$5", "2G")]
    + [("HOURS", text) for text in ("22:00", "25:00-06:00", "22:60-06:00", "06:00-06:00", "night")],
)
def test_a_bad_cap_or_window_is_refused_with_its_key(key, text):
    with pytest.raises(ConfigError, match=key):
        settings(**{key: text})


@pytest.mark.parametrize(
    ("window", "moment", "is_open"),
    [
        ("22:00-06:00", "2026-01-10T21:59+01:00", False),
        ("22:00-06:00", "2026-01-10T22:00+01:00", True),
        ("22:00-06:00", "2026-01-11T05:59+01:00", True),
        ("22:00-06:00", "2026-01-11T06:00+01:00", False),
        ("22-6", "2026-03-29T05:59+02:00", True),
        ("22-6", "2026-03-29T06:00+02:00", False),
        ("22-6", "2026-10-25T05:59+01:00", True),
        ("02:30-05:00", "2026-03-29T03:45+02:00", True),
        ("02:30-05:00", "2026-10-25T02:15+01:00", True),
        ("09:00-17:00", "2026-01-10T08:00+01:00", False),
        ("00:00-24:00", "2026-01-10T23:59+01:00", True),
    ],
)
def test_hours_go_by_the_wall_clock_across_midnight_and_daylight_saving(berlin, window, moment, is_open):
    assert Hours.parse(window).is_open(berlin(moment)) == is_open


def test_one_night_is_one_budget(berlin):
    evening, morning = berlin("2026-10-24T23:00+02:00"), berlin("2026-10-25T07:00+01:00")
    noons = berlin("2026-10-24T12:00+02:00"), berlin("2026-10-25T12:00+01:00")
    openings = berlin("2026-10-24T22:00+02:00"), berlin("2026-10-25T22:00+01:00")

    assert budget_day(None, evening) == budget_day(None, morning) == noons
    assert budget_day(Hours.parse("22-6"), evening) == budget_day(Hours.parse("22-6"), morning) == openings


def test_a_run_across_the_days_start_counts_in_both_and_never_twice(meerkat):
    with open_store(meerkat.state) as store:
        store.ledger.open(replace(RUN, cost_usd=1))
        for tokens, usd, at in ((100, 1.0, 0), (100, 1.0, 30), (300, 3.0, 600), (300, 2.5, 700)):
            store.spending.book(RUN.id, tokens, usd, at)

        assert (store.spending.on_card("card"), store.spending.since(600)) == (Spend(300, 2.5), Spend(200, 1.5))


def test_a_run_starts_only_if_a_typical_one_fits():
    def fits(spent, typical, runs):
        return budget.lacks_room(budget.day_caps(settings(), Spend(usd=spent)), Spend(usd=typical), runs) is None

    assert (fits(47, 2, 1), fits(47, 2, 2), fits(50, 0, 1)) == (True, False, False)
    assert fits(0, 500, 1), "one costly run in the past must not hold everything for ever"


def test_spend_says_what_is_estimated_notional_or_unpriced():
    assert describe_spend(Spend(10, 0, 10)) == "10 tokens, unpriced"
    assert describe_spend(Spend(10, 2, notional_usd=2)) == "10 tokens, $2.00 (notional)"
    assert describe_spend(Spend(10, 2, 4, 1)) == "10 tokens, $2.00 ($1.00 estimated, and 4 tokens unpriced)"


@given(st.none() | st.floats(-1e9, 1e9))
def test_no_stated_reset_gives_a_busy_loop_or_an_endless_hold(ahead):
    now, hold, tries = 2e9, None, 0
    while now < 2e9 + 86_400:
        failure = Failure(Cause.USAGE_LIMIT, "Limit.", None if ahead is None else now + ahead)
        hold = hold_for(replace(RUN, started_at=now), failure, hold, [], now, backoff=2)
        assert now <= hold.until <= now + 6 * 3600
        now, tries = hold.until, tries + 1

    assert tries <= 30


def test_runs_that_meet_one_limit_together_are_one_strike():
    failure = Failure(Cause.USAGE_LIMIT, "Limit.")
    first = hold_for(RUN, failure, None, [], 100, backoff=2)

    assert hold_for(RUN, failure, first, [], 101, backoff=2) == first
    assert (first.until, first.strikes) == (400, 0)
