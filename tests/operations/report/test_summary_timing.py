"""When the summary is sent. Every call has a new sender, as after a restart."""

from datetime import datetime

import anyio
import pytest

from loopstate.job import Lane
from loopstate.store import open_store
from supervisor.loop.alerts.summary import IdleQueue, SummarySender
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.runtime import Runtime
from supervisor.operations.report.summary import summarize

EMPTY, BUSY = IdleQueue(has_waiting_cards=False, next_due=None), None


def at(clock):
    return datetime.fromisoformat(f"2026-03-10T{clock}").timestamp()


def send(night, clock, idle, summarize=summarize, **settings):
    with open_store(night.store.state) as store:
        runtime = Runtime(night.config(NOTIFY="true", **settings), store, lambda: at(clock))
        anyio.run(SummarySender(runtime, BoardConnection(runtime), summarize).run_once, idle)


@pytest.fixture
def sent(night):
    def sent(clock, plan, **settings):
        send(night, clock, plan, **settings)
        alerts = night.store.alerts.unsent()
        for alert in alerts:
            night.store.alerts.mark_sent(alert)
        return [alert.message.partition("\n")[0] for alert in alerts]

    return sent


def test_each_emptying_is_told_once_and_a_landing_is_no_news(night, sent):
    assert sent("00:30", EMPTY) == []
    night.run("A-1", at("01:00"), at("02:00"))
    assert [sent("02:00", BUSY), sent("02:01", EMPTY), sent("02:02", EMPTY)] == [[], ["The queue is empty."], []]

    night.run("land:A-1", at("08:00"), at("08:01"), lane=Lane.LANDING)
    assert sent("08:02", EMPTY) == []

    night.run("A-2", at("09:00"), at("09:30"))
    assert sent("09:31", EMPTY) == ["The queue is empty."]


def test_a_night_of_research_alone_is_news(night, sent):
    night.run("A-1", at("01:00"), at("02:00"), lane=Lane.RESEARCHER)

    assert sent("02:01", EMPTY) == ["The queue is empty."]


@pytest.mark.parametrize(
    ("due", "settings", "is_told"),
    [(None, {}, True), ("04:00", {}, False), ("12:00", {}, True), ("22:00", {"HOURS": "22-6"}, False)],
    ids=["behind a blocked card", "a usage limit", "the day's budget", "left to the end of HOURS"],
)
def test_cards_that_wait_put_the_summary_off_only_if_the_night_goes_on(night, sent, due, settings, is_told):
    night.run("A-1", at("01:00"), at("02:00"))
    plan = IdleQueue(has_waiting_cards=True, next_due=due and at(due))

    assert sent("02:01", plan, **settings) == ["No card in the queue can start."] * is_told


def test_a_summary_that_fails_still_tells_the_user(night):
    night.run("A-1", at("01:00"), at("02:00"))

    send(night, "02:01", EMPTY, lambda *_: 1 / 0)

    assert [alert.message for alert in night.store.alerts.unsent()] == [
        "The queue is empty.\nRead about it with: meerkat report"
    ]


def test_the_end_of_hours_is_told_once_however_late_and_covers_the_queue(night, sent):
    night.run("A-1", at("05:00"), at("06:20"))

    told = [sent(clock, plan, HOURS="22-6") for clock, plan in (("05:59", BUSY), ("07:00", EMPTY), ("07:01", EMPTY))]

    assert told == [[], ["HOURS (22:00-06:00) has ended."], []]


def test_the_end_of_hours_is_not_told_without_news_from_within_them(night, sent):
    night.run("A-1", at("00:00"), at("00:30"))
    assert sent("06:00", BUSY, HOURS="1-6") == []

    night.run("A-2", at("01:00"), at("02:00"))
    assert sent("02:01", EMPTY, HOURS="1-6") == ["The queue is empty."]
    night.run("A-3", at("09:00"))
    assert [sent("06:00", EMPTY, HOURS="1-6"), sent("09:01", BUSY, HOURS="1-6")] == [[], []]
