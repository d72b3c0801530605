"""With reviews on, as by default, ``status``, ``show``, the report and the dashboard say the same of a card."""

import json

import pytest

from tests.support.stub_agent import install_stub
from tests.support.waiting import eventually

WRITE = "RUN: echo one > work.txt"
REJECTED = f"{WRITE}\nR> TELL: printf 'It drops VAT.\\nVERDICT: REJECT'"


@pytest.fixture(autouse=True)
def _reviews(meerkat, home, stub):
    meerkat.configure(REWORK_MAX_ROUNDS=1)
    install_stub(home, "codex")


def reported(meerkat, card):
    return next(each for each in meerkat.json("report")["cards"] if each["identifier"] == card)


def reaches_stage(meerkat, card, stage):
    eventually(lambda: meerkat.show(card)["stage"] == stage)


def test_a_card_that_only_waits_for_its_turn_to_land_needs_nobody(meerkat, signed_in, repo):
    first = meerkat.add(repo, "First", "--body", WRITE)
    second = meerkat.add(repo, "Second", "--body", "RUN: echo two > more.txt", "--after", first)
    reaches_stage(meerkat, second, "approved")

    meerkat("accept", second)

    assert "in_review (unchecked, accepted)" in meerkat("status").stdout
    assert (reported(meerkat, second)["group"], reported(meerkat, second)["commands"]) == ("unfinished", [])
    assert "1 card needs you" in signed_in.get("/").text
    assert 'id="accept"' not in signed_in.get(f"/cards/{second}").text


def test_a_landing_is_called_one_everywhere_and_ends_the_review(meerkat, signed_in, repo, tmp_path):
    shut = tmp_path / "shut"
    check = f"while [ -e {shut} ]; do sleep 0.1; done"
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\nR> AWAIT: {tmp_path}/never", "--verify", check)
    reaches_stage(meerkat, card, "review pending")
    meerkat.reaches(meerkat.add(repo, "Move main", "--run", "date > other", "--accept", "off"), "done")
    shut.touch()

    meerkat("accept", card, "--no-wait")

    reaches_stage(meerkat, card, "landing")
    assert "in_review (checked, landing)" in meerkat("status").stdout
    assert "landing · " in meerkat("report").stdout
    assert reported(meerkat, card)["verdict"] is None
    assert 'id="accept"' not in signed_in.get(f"/cards/{card}").text
    shut.unlink()
    meerkat.reaches(card, "done")
    shown = meerkat.show(card)
    assert (shown["verdict"], shown["landed"]) == (None, "merged into main")


def test_work_that_went_back_has_no_verdict_and_says_why(meerkat, signed_in, repo):
    card = meerkat.add(repo, "Write", "--body", WRITE)
    reaches_stage(meerkat, card, "approved")
    meerkat("pause")

    meerkat("reject", card, "--why", "Round half to even.")

    assert reported(meerkat, card)["verdict"] is None
    assert "Sent back\n  Round half to even." in meerkat("show", card).stdout
    assert "Sent back.</b> Round half to even." in signed_in.get(f"/cards/{card}").text


def test_a_landing_that_a_pause_holds_says_so(meerkat, signed_in, repo, tmp_path):
    body = f"{WRITE}\nR> RUN: touch {tmp_path}/begun\nR> AWAIT: {tmp_path}/go\nR> SAY: VERDICT: APPROVE"
    card = meerkat.add(repo, "Write", "--body", body, "--accept", "auto")
    eventually((tmp_path / "begun").exists)
    assert "lands if approved" in signed_in.get("/").text
    meerkat("pause")

    (tmp_path / "go").touch()

    eventually(lambda: "waits to land. Meerkat is paused" in str(meerkat.show(card)["waiting"]))
    assert 'id="accept"' in signed_in.get(f"/cards/{card}").text  # a human's word beats the pause


def test_with_the_board_down_the_same_cards_need_you_everywhere(meerkat, repo, request):
    good, bad = (meerkat.add(repo, "Write", "--body", body) for body in (WRITE, REJECTED))
    meerkat.run_until_idle()
    meerkat.env["TASKD_NO_AUTOSTART"] = "1"
    meerkat("board", "stop")

    listed = {card["identifier"]: card["status"] for card in meerkat.json("status")["cards"]}

    assert listed == {good: "in_review", bad: "blocked"}
    assert [reported(meerkat, card)["group"] for card in (good, bad)] == ["review", "blocked"]
    assert "2 cards need you" in request.getfixturevalue("signed_in").get("/").text


@pytest.mark.parametrize(("spender", "group"), [("", "blocked"), ("R> ", "review")])
def test_a_card_that_its_own_budget_stops_needs_you(meerkat, signed_in, repo, tmp_path, spender, group):
    body = f"{WRITE}\n{spender}SPEND: 11\n{spender}AWAIT: {tmp_path}/never"
    card = meerkat.add(repo, "Write", "--body", body, "--accept", "auto", "--kind", "codex" if spender else "claude")
    eventually(lambda: "reached its budget" in str(meerkat.show(card)["waiting"]))

    meerkat("pause")  # which ends, unlike the cap

    assert "1 card needs you" in signed_in.get("/").text
    entry = reported(meerkat, card)
    assert (entry["group"], "reached its budget" in entry["waiting"]) == (group, True)
    assert f"meerkat retry {card}" not in entry["commands"]


def test_a_held_agent_has_its_own_button_and_leaves_pause_in_place(meerkat, signed_in, repo):
    meerkat.add(repo, "Write", "--body", "FAIL: limit", "--kind", "codex")
    eventually(lambda: "Resume codex" in signed_in.get("/").text)
    assert 'action="/pause"' in signed_in.get("/").text
    signed_in.post("/pause")

    signed_in.post("/resume", data={"kind": "codex"})

    assert "Resume codex" not in signed_in.get("/").text
    assert "Meerkat is paused" in meerkat("status").stdout


def test_a_list_has_the_finding_that_blocked_a_card_and_does_not_repeat_a_hold(meerkat, signed_in, repo):
    meerkat.reaches(meerkat.add(repo, "Write", "--body", REJECTED), "blocked")
    meerkat("pause")
    queued = [meerkat.add(repo) for _ in range(2)]
    eventually(lambda: all("paused" in meerkat.show(card)["waiting"] for card in queued))

    for text in (meerkat("status").stdout, signed_in.get("/").text.partition('id="cards"')[2]):
        assert "The review rejected it: It drops VAT." in text
        assert text.count("Meerkat is paused") == 1


def test_the_summary_does_not_take_a_landing_that_waits_for_a_stuck_queue(meerkat, repo, tmp_path):
    meerkat.configure(NOTIFY=f"cat >> {tmp_path}/alerts")
    (repo / "work.txt").write_text("in the way")
    card = meerkat.add(repo, "Write", "--body", WRITE, "--accept", "auto")

    meerkat.run_until_idle()

    alerts = (tmp_path / "alerts").read_text()
    assert f"Needs you: 1 to review ({card})" in alerts
    assert "Queued cards cannot start" not in alerts


@pytest.mark.parametrize("mode", ["human", "auto"])  # in `auto` mode the warning is what the card waits for
def test_every_view_gives_a_warning_that_holds_once(meerkat, repo, request, mode):
    meerkat.configure(HOLD_ON_WARNINGS="yes", REWORK_MAX_ROUNDS=2)
    relents = "R> TELL: test -f ~/rejected && echo VERDICT: APPROVE || { touch ~/rejected; echo VERDICT: REJECT; }"
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\n{relents}", "--accept", mode)
    browser = request.getfixturevalue("signed_in")
    reaches_stage(meerkat, card, "approved")

    texts = [meerkat(*command).stdout for command in (["status"], ["show", card], ["report"])]
    texts += [browser.get(path).text for path in ("/", f"/cards/{card}")]
    accepted = meerkat("accept", card, "--json")

    assert "in_review (unchecked, approved, 1 warning)" in texts[0]
    for text in (*texts, accepted.stderr):
        assert (text.count("Warning (holds)"), text.count("Nothing has changed since")) == (1, 1), text
    assert [each["code"] for each in json.loads(accepted.stdout)["cards"][0]["warnings"]] == ["unchanged_rework"]
