"""The SLA: its clock, its severities, its rows and its settings."""

import time
from dataclasses import replace
from datetime import datetime

import pytest

from loopstate.timestamps import to_iso
from supervisor.board.model import Task
from supervisor.board.rules.breaches import find_breaches
from supervisor.board.rules.waits import Wait, status_waits
from supervisor.board.rules.working_time import WorkingTime
from supervisor.foundation.hours import Hours
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.sla import DEFAULT_SLA_HOURS, DEFAULT_SLA_ROWS, SLA_HOURS_KEY, read_sla_config
from tests.board.harness import CHECKER, HUMAN, REASON

NOON = "2030-01-05T12:00:00.000Z"
CARD = Task(
    id="1",
    identifier="DEMO-0007",
    project_id="demo",
    title="x",
    status_changed_at=NOON,
    created_at=NOON,
    updated_at=NOON,
)
AT_ONCE = {f"TASKD_SLA_{row.upper()}_LIMIT_MIN": "0" for row in DEFAULT_SLA_ROWS}


@pytest.fixture
def berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield lambda text: datetime.fromisoformat(text).timestamp()
    time.tzset()


@pytest.mark.parametrize(
    ("window", "start", "end", "minutes"),
    [
        ("09:00-23:00", "2030-01-05 22:30", "2030-01-06 09:15", 45),
        ("09:00-23:00", "2030-01-05 03:00", "2030-01-05 09:01", 1),
        ("09:00-23:00", "2030-01-01 09:00", "2030-12-31 23:00", 365 * 840),
        ("22:00-06:00", "2030-01-05 05:00", "2030-01-05 23:00", 120),
        ("22:00-06:00", "2030-03-30 12:00", "2030-03-31 06:00", 7 * 60),
        ("22:00-06:00", "2030-10-26 12:00", "2030-10-27 06:00", 9 * 60),
        ("00:00-24:00", "2030-03-31 00:00", "2030-04-01 00:00", 23 * 60),
        ("02:30-03:00", "2030-03-30 12:00", "2030-04-01 03:00", 30),
    ],
)
def test_only_the_local_working_hours_count(berlin, window, start, end, minutes):
    clock = WorkingTime(Hours.parse(window), berlin(start))
    assert clock.after(berlin(start), minutes) == berlin(end)
    assert clock.minutes(berlin(start), berlin(end)) == minutes
    assert clock.minutes(berlin(end), berlin(start)) == 0


def alerts_after(minutes, *waits):
    now = datetime.fromisoformat(NOON).timestamp() + 60 * minutes
    breaches = find_breaches(waits, read_sla_config([]), Hours(0, 1440), now)
    return [breach.wire(now, has_sessions=False) for breach in breaches]


@pytest.mark.parametrize(
    ("row", "severities"),
    [
        ("heartbeat_stale", {24.9: None, 25: "warn", 30: "overdue", 359.9: "overdue", 360: "escalate"}),
        ("leader_stalled", {59.9: None, 60: "warn", 359.9: "warn", 360: "escalate"}),
    ],
)
def test_severity_rises_at_each_threshold(row, severities):
    for minutes, severity in severities.items():
        found = [(alert["severity"], alert["notify"]) for alert in alerts_after(minutes, Wait(row, CARD, NOON, "x"))]
        assert found == ([(severity, "immediate" if severity == "escalate" else "digest")] if severity else [])


def test_an_alert_is_keyed_by_card_row_severity_and_start():
    [alert] = alerts_after(41.5, *status_waits(replace(CARD, status="in_progress", heartbeat_at=NOON), []))
    assert alert["dedup_key"] == f"DEMO-0007#heartbeat_stale#overdue@{NOON}"
    assert (alert["elapsed_working_min"], alert["threshold_min"]) == (41.5, 30)
    assert alert["due_at"] == to_iso(datetime.fromisoformat(NOON).timestamp() + 1800)


def test_a_wait_without_a_limit_or_a_start_only_ever_warns():
    [unlimited] = alerts_after(10**6, *status_waits(replace(CARD, status="blocked", blocked_reason="external"), []))
    [unmeasured] = alerts_after(10**6, *status_waits(replace(CARD, status="in_progress"), []))
    assert (unlimited["severity"], unlimited["threshold_min"]) == ("warn", None)
    assert (unmeasured["severity"], unmeasured["confidence"]) == ("warn", "low")


@pytest.fixture
def strict(start):
    """A board on which every open row is a breach at once."""
    board = start(env=AT_ONCE).ready()
    board.call("PUT", "/projects/demo", {"name": "Demo"})
    return board


def rows(board, card, query=""):
    return {alert["sla_row"] for alert in board.get(f"/sla?card={card['identifier']}&{query}")["alerts"]}


def test_a_delivered_card_is_a_breach_only_while_it_lacks_a_review_that_it_needs(strict):
    assert rows(strict, strict.delivered(acceptance_mode="off")) == set()
    assert rows(strict, strict.delivered(meta={"run": "true"})) == set()
    card = strict.delivered()
    strict.act(strict.review(card), "move", to="canceled")
    assert rows(strict, card) == {"acceptance_card_creation"}
    review = strict.review(card, "APPROVE")
    assert strict.get("/sla")["alerts"] == []
    strict.act(review, "move", HUMAN, to="done")
    assert rows(strict, card) == set()
    strict.act(card, "move", to="in_progress")
    assert rows(strict, card) == {"heartbeat_stale"}
    strict.act(card, "move", to="in_review", no_report=True, reason=REASON)
    assert "acceptance_card_creation" in {alert["sla_row"] for alert in strict.get("/sla")["alerts"]}


def test_a_request_stays_open_until_the_right_reply(strict):
    card = strict.card()
    for kind in ("confirm_request", "question", "defect", "note"):
        strict.act(card, "comments", kind=kind, body="x")
    assert rows(strict, card) == {"confirmation_gate", "question_stale", "defect_card_creation"}
    assert strict.get("/sla?trail_limit=1")["trails_truncated"]
    strict.act(card, "comments", CHECKER, kind="confirm", body="x")
    assert rows(strict, card) == {"confirmation_gate", "defect_card_creation"}
    assert rows(strict, card, "leader=Checker") == {"defect_card_creation"}
    strict.act(card, "comments", HUMAN, kind="confirm", body="x")
    strict.act(strict.card(), "relations", type="related", target=card["id"])
    assert rows(strict, card) == {"defect_card_creation"}
    strict.act(strict.card(labels=["bug"]), "relations", type="related", target=card["id"])
    assert rows(strict, card) == set()


def test_the_leaders_clock_restarts_when_the_leader_acts(strict):
    def stalled_since(query=""):
        return [
            each["measure_start_at"] for each in strict.get(f"/sla?{query}")["alerts"] if each["card_id"] == "board"
        ]

    strict.act(strict.card(), "move", to="blocked", blocked_reason="dependency")
    assert stalled_since() == []
    blocked = strict.act(strict.card(), "move", to="blocked")["task"]
    strict.card()
    assert stalled_since() == [blocked["blocked_at"]]
    comment = strict.act(strict.card(), "comments", HUMAN, body="x")["comment"]
    assert stalled_since() == stalled_since("leader=owner") == [comment["created_at"]]
    assert stalled_since("leader=nobody") == [blocked["blocked_at"]]
    assert strict.get("/sla?leader=nobody")["warnings"]


def test_a_short_answer_keeps_the_worst_and_bad_parameters_are_refused(strict):
    strict.act(strict.card(), "move", to="blocked", blocked_reason="external")
    strict.claimed()
    answer = strict.get("/sla?limit=1&period=60")
    assert ([alert["severity"] for alert in answer["alerts"]], answer["board_truncated"]) == (["overdue"], True)
    assert answer["config"]["period_seconds"] == 60
    assert not strict.get("/sla?limit=99999&trail_limit=99999")["board_truncated"]
    for query in ("period=0", "period=86401", "period=1.5", "limit=0", "trail_limit=x"):
        assert strict.refusal("GET", f"/sla?{query}")["http"] == 400
    assert strict.refusal("GET", "/sla?card=DEMO-9999")["code"] == "NOT_FOUND"


def test_the_environment_beats_the_files_which_are_read_on_each_request(start, home):
    shared, kind = home / ".env", home / ".env.claude"
    env = {"TASKD_SLA_PERIOD_SECONDS": "7", "TASKD_SLA_PEER_LIVENESS_K": ""}
    board = start(flags=["--shared-file", shared, "--kind-file", kind], env=env).ready()
    assert board.get("/sla")["config"]["peer_liveness_k"] == 3
    shared.write_text("TASKD_SLA_PERIOD_SECONDS=8\nTASKD_SLA_PEER_LIVENESS_K=9\n")
    config = board.get("/sla")["config"]
    assert (config["period_seconds"], config["peer_liveness_k"]) == (7, 9)
    key = "TASKD_SLA_PEER_LIVENESS_K"
    for file, name, value in ((kind, SLA_HOURS_KEY, "noon"), (shared, key, "0"), (shared, key, "")):
        file.write_text(f"# mine\n{name}={value}\n")
        error = board.refusal("GET", "/sla")
        assert (error["http"], error["code"]) == (400, "CONFIG_FILE_INVALID")
        assert f"{file}:2: {name}" in error["message"]


def test_the_board_and_the_settings_agree_on_the_working_hours():
    assert LoopSettings.keys()[SLA_HOURS_KEY] == "sla_hours"
    assert LoopSettings.from_layers([]).sla_hours == DEFAULT_SLA_HOURS
