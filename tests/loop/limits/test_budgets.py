"""One budget for the night, and holds that cost nothing."""

import json
import time

import pytest

from loopstate.timestamps import from_iso
from tests.support.stub_agent import install_stub
from tests.support.waiting import eventually

EDIT = "RUN: echo work > work.txt"
# $0.10 a second.
SPENDER = "\n".join([EDIT, *["SPEND: 0.05", "RUN: sleep 0.5"] * 100])


@pytest.fixture
def alerts(meerkat, tmp_path):
    file = tmp_path / "alerts"
    file.touch()
    meerkat.configure(NOTIFY=f"cat >> {file}")
    return lambda: [alert for alert in map(json.loads, file.read_text().splitlines()) if alert["type"] != "idle"]


def window(opens_in_minutes, closes_in_minutes):
    moments = (time.localtime(time.time() + 60 * minutes) for minutes in (opens_in_minutes, closes_in_minutes))
    return "-".join(time.strftime("%H:%M", moment) for moment in moments)


def test_runs_stop_near_the_days_cap_keep_their_work_and_resume_when_there_is_budget(meerkat, repo, stub, alerts):
    meerkat.configure(DAILY_BUDGET_USD="$1")
    meerkat("project", "add", repo)
    cards = [meerkat.post("shop", description=SPENDER) for _ in range(3)]
    queued, script = meerkat.post("shop", description=EDIT), meerkat.post("shop", meta={"run": "true"})

    meerkat.run_until_idle()
    meerkat.run_until_idle()

    seen = meerkat.json("status")
    assert 1 <= seen["spend"]["cost_usd"] <= 1 + 3 * 0.054
    assert [[run.outcome for run in meerkat.runs(card)] for card in cards] == [["stopped"]] * 3
    assert all((repo / f".worktrees/{card}/work.txt").exists() for card in cards)
    assert (meerkat.status_of(queued), meerkat.status_of(script)) == ("todo", "in_review")
    assert all("DAILY_BUDGET_USD" in card["waiting"] for card in seen["cards"] if card["identifier"] != script)
    assert [(hold["cause"], hold["until"] is not None) for hold in seen["holds"]] == [("budget", True)]
    assert ["near" in alert["message"] for alert in alerts()] == [True, False]

    meerkat.configure(DAILY_BUDGET_USD="5.00")
    meerkat.run_until_idle()

    assert [meerkat.status_of(card) for card in (*cards, queued)] == ["in_review"] * 4
    assert len({call["conversation"] for call in stub.calls()}) == 4
    [day] = meerkat.json("spend")["days"]
    assert day["cost_usd"] == pytest.approx(
        sum(run["cost_usd"] for card in (*cards, queued) for run in meerkat.show(card)["runs"])
    )
    assert day["cost_usd"] == day["kinds"]["claude"]["cost_usd"] == day["projects"]["shop"]["cost_usd"]
    assert sorted(day["cards"]) == [*cards, queued]


def test_a_cards_cap_stops_that_card_alone(meerkat, repo, stub):
    meerkat.configure(CARD_BUDGET_USD=0.2)
    greedy, modest = meerkat.add(repo, "Greedy", "--body", SPENDER), meerkat.add(repo, "Modest", "--body", EDIT)

    meerkat.run_until_idle()

    shown = meerkat.show(greedy)
    assert (shown["status"], meerkat.status_of(modest)) == ("in_progress", "in_review")
    assert 0.2 <= shown["spend"]["cost_usd"] <= 0.26
    assert "meerkat config set CARD_BUDGET_USD" in shown["waiting"]


def test_tokens_with_no_price_are_unpriced_and_a_token_cap_stops_them(meerkat, repo, home, alerts):
    install_stub(home, "pi")
    short = meerkat.add(repo, "Short", "--body", "SPEND: 0\nDIE")
    meerkat.configure(RETRY_BACKOFF="1h")
    meerkat.run_until_idle()
    [warning] = alerts()
    assert (warning["type"], "CARD_BUDGET_TOKENS" in warning["message"]) == ("unpriced", True)
    assert meerkat.show(short)["runs"][0]["cost_usd"] is None
    assert "1,250 tokens, unpriced" in meerkat("show", short).stdout
    assert "$0.00 " not in meerkat("spend").stdout

    meerkat.configure(CARD_BUDGET_TOKENS="5k")
    endless = meerkat.add(repo, "Endless", "--body", "SPEND: 0\n" * 4 + "AWAIT: /never")
    meerkat.run_until_idle()

    assert [(run.outcome, run.tokens, run.cost_usd) for run in meerkat.runs(endless)] == [("stopped", 5000, None)]


def test_an_empty_board_starts_no_agent(meerkat, stub):
    meerkat.configure(CONTINUE_INTERVAL=0.001)
    meerkat.env["TASKD_LOG_LEVEL"] = "debug"
    meerkat.start()

    eventually(lambda: meerkat.log().count("made a pass") >= 100)

    assert (stub.calls(), meerkat.json("spend")["days"]) == ([], [])


def test_a_usage_limit_stops_that_kind_even_after_a_restart_and_the_others_go_on(meerkat, repo, stub, home):
    codex = install_stub(home, "codex")
    meerkat.configure(MAX_CONCURRENCY=1)
    meerkat("project", "add", repo)
    limited = meerkat.post("shop", description=f"{EDIT}\nFAIL: limit")
    pinned = [meerkat.post("shop", description=EDIT, meta={"agent_kind": "claude"}) for _ in range(14)]
    free = [meerkat.post("shop", description=EDIT) for _ in range(15)]

    meerkat.run_until_idle()
    meerkat.run_until_idle()

    assert (len(stub.calls()), len(codex.calls())) == (1, 15)
    assert {meerkat.status_of(card) for card in free} == {"in_review"}
    assert {meerkat.status_of(card) for card in pinned} == {"todo"}
    [hold] = meerkat.json("status")["holds"]
    assert (hold["scope"], "usage limit" in meerkat.show(limited)["waiting"]) == ("kind:claude", True)
    assert from_iso(hold["until"]) == pytest.approx(meerkat.runs(limited)[0].ended_at + 3600, abs=5)


def test_a_hold_ends_with_one_test_run_and_the_conversation_resumes_with_no_attempt_used(meerkat, repo, stub, tmp_path):
    meerkat("project", "add", repo)
    limits = "\n".join(f"{start}> FAIL: limit 2" for start in (1, 2, 3))
    first = meerkat.post("shop", description=f"{EDIT}\n{limits}\n4> AWAIT: {tmp_path}/go")
    meerkat.configure(MAX_CONCURRENCY=8)
    meerkat.start()
    eventually(lambda: meerkat.json("status")["holds"])
    others = [meerkat.post("shop", description=EDIT) for _ in range(7)]

    eventually(lambda: len(stub.calls()) == 4)
    meerkat.waits_for(others[0], "test_run")

    assert {call["env"]["MEERKAT_CARD"] for call in stub.calls()} == {first}
    (tmp_path / "go").touch()
    meerkat("wait")
    assert len({call["conversation"] for call in stub.calls()[:4]}) == 1
    assert (meerkat.job(first).attempts, meerkat.json("status")["holds"]) == (0, [])


def test_a_card_that_met_a_limit_before_any_work_falls_over(meerkat, repo, home):
    # pi plays the first start's steps too, so what claude does here is its own.
    (home / "bin/claude").write_text(f"#!/bin/sh\necho 'FAIL: limit' | {home}/limited \"$@\"\n")
    script = (home / "bin/claude").read_text()
    install_stub(home, "claude")
    (home / "bin/claude").rename(home / "limited")
    (home / "bin/claude").write_text(script)
    (home / "bin/claude").chmod(0o755)
    install_stub(home, "pi")
    card = meerkat.add(repo, "Work", "--body", EDIT)

    meerkat.run_until_idle()

    assert (meerkat.status_of(card), [run.kind for run in meerkat.runs(card)]) == ("in_review", ["claude", "pi"])


def test_a_failed_login_pauses_the_kind_at_once_with_one_alert_and_the_rest_stay_queued(meerkat, repo, stub, alerts):
    meerkat.configure(MAX_CONCURRENCY=1, RETRY_BACKOFF=2)
    meerkat.env["ANTHROPIC_API_KEY"] = "sk-only-in-the-shell"
    meerkat("project", "add", repo)
    refused = "RETRY: 401\n" * 3 + f"AWAIT: /never\n2> {EDIT}"
    cards = [meerkat.post("shop", description=refused if number == 2 else EDIT) for number in range(6)]

    meerkat.run_until_idle()

    assert [meerkat.status_of(card) for card in cards] == ["in_review"] * 2 + ["in_progress"] + ["todo"] * 3
    [alert] = alerts()
    assert all(words in alert["message"] for words in ("/login", "ANTHROPIC_API_KEY", "AGENT_ENV", "meerkat resume"))
    assert "sk-only" not in alert["message"]

    meerkat("resume", "--kind", "claude")
    meerkat.run_until_idle()

    assert {meerkat.status_of(card) for card in cards} == {"in_review"}


def test_cards_that_fail_alike_in_a_row_pause_their_project(meerkat, repo, folder, stub, alerts):
    meerkat.configure(MAX_CONCURRENCY=1)
    meerkat("project", "add", repo)
    broken = {"verify": "echo No database for $MEERKAT_CARD; exit 1"}
    cards = [meerkat.post("shop", description=EDIT, meta=broken) for _ in range(4)]
    elsewhere = meerkat.add(folder, "Other project", "--body", EDIT)

    meerkat.run_until_idle()

    assert [meerkat.status_of(card) for card in (*cards, elsewhere)] == ["blocked"] * 3 + ["todo", "in_review"]
    assert "meerkat resume --project shop" in meerkat.show(cards[-1])["waiting"]
    assert [alert["type"] for alert in alerts()] == ["blocked"] * 3 + ["hold"]
    meerkat("resume", "--project", "shop")
    assert meerkat.json("status")["holds"] == []


def test_outside_the_hours_agents_wait_and_scripts_run(meerkat, repo, stub):
    meerkat.configure(HOURS=window(120, -120))
    agent, script = meerkat.add(repo, "Agent", "--body", EDIT), meerkat.add(repo, "Script", "--run", "true")

    meerkat.run_until_idle()

    assert (meerkat.status_of(agent), meerkat.status_of(script)) == ("todo", "in_review")
    [hold] = meerkat.json("status")["holds"]
    assert from_iso(hold["until"]) == pytest.approx(time.time() + 7200, abs=120)
    meerkat.configure(HOURS=window(-120, 120))
    meerkat.run_until_idle()
    assert meerkat.status_of(agent) == "in_review"


def test_intake_stops_at_the_review_limit_and_resumes_when_a_card_is_accepted(meerkat, repo):
    meerkat.configure(WORKFLOW="no")  # so that the cards stay in review
    meerkat.configure(REVIEW_LIMIT=4, MAX_CONCURRENCY=8)
    meerkat("project", "add", repo)
    cards = [meerkat.post("shop", meta={"run": "true"}, acceptance_mode="off") for _ in range(10)]
    meerkat.run_until_idle()
    assert [meerkat.status_of(card) for card in cards] == ["in_review"] * 4 + ["todo"] * 6
    assert "REVIEW_LIMIT" in meerkat.show(cards[4])["waiting"]

    meerkat.api("POST", f"/tasks/{cards[0]}/move", {"to": "done"})
    meerkat.run_until_idle()

    assert [meerkat.status_of(card) for card in cards] == ["done"] + ["in_review"] * 4 + ["todo"] * 5
