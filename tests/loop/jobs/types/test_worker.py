"""A card is done when we have seen it: the stream, the diff and the checks."""

import json

import pytest

from tests.support.repositories import git
from tests.support.stub_agent import install_stub

EDIT = "RUN: echo work > work.txt"


def test_the_report_holds_the_real_commit_and_exit_codes(meerkat, repo, stub):
    options = ("--body", f"{EDIT}\nSAY: All good.", "--verify", "test -f work.txt", "--criterion", "It reads well")
    card = meerkat.add(repo, "Write it", *options)

    meerkat.run_until_idle()

    report = meerkat.report(card)
    assert meerkat.status_of(card) == "in_review"
    assert report["evidence"] == [
        {"kind": "commit", "sha": git(repo, "rev-parse", f"lane/{card}")},
        {"kind": "command", "cmd": "test -f work.txt", "exit_code": 0},
        {"kind": "command", "cmd": "claude", "exit_code": 0},
    ]
    [item] = report["acceptance"]
    assert item["text"] == "It reads well"
    assert item["note"].startswith("Claimed")
    assert "All good." in report["conclusion"]
    [session] = meerkat.api("GET", f"/tasks/{card}/sessions")["sessions"]
    assert (session["status"], session["session_id"]) == ("closed", stub.calls()[0]["conversation"])
    assert session["meta"]["loop"] == meerkat.state.loop_id()


@pytest.mark.parametrize("kind", ["claude", "codex", "pi"])
def test_a_model_error_is_a_failed_run_although_the_agent_exits_0(meerkat, repo, home, kind):
    install_stub(home, kind)
    failing = "\n".join(f"{start}> FAIL: 400\n{start}> EXIT: 0" for start in (1, 2, 3))
    card = meerkat.add(repo, "Fail", "--body", f"{EDIT}\n{failing}")

    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert shown["status"] == "blocked"
    assert [(run["kind"], run["outcome"], run["exit_code"]) for run in shown["runs"]] == [(kind, "failed", 0)] * 3
    assert "The request is not valid" in shown["waiting"]
    assert meerkat.api("GET", f"/tasks/{card}/sessions")["sessions"][0]["status"] == "failed"


def test_an_agent_that_changes_nothing_or_breaks_a_check_is_not_delivered(meerkat, repo, folder, stub):
    idle = meerkat.add(repo, "Idle", "--body", "SAY: I have finished.")
    idle_in_folder = meerkat.add(folder, "Idle", "--body", "SAY: I have finished.")
    breaking = meerkat.add(repo, "Break", "--body", EDIT, "--verify", "echo 'it is' broken; exit 3")

    meerkat.run_until_idle()

    for card in (idle, idle_in_folder):
        assert meerkat.status_of(card) == "blocked"
        assert "changed nothing" in meerkat.show(card)["waiting"]
    shown = meerkat.show(breaking)
    assert (shown["status"], len(shown["runs"])) == ("blocked", 3)
    assert "exited 3" in shown["waiting"]
    assert "it is broken" in meerkat.api("GET", f"/tasks/{breaking}/comments")["comments"][0]["body"]
    assert git(repo, "show", f"{shown['branch']}:work.txt") == "work"


def test_a_failed_check_goes_back_to_the_same_conversation_with_its_output(meerkat, repo, stub):
    check = "test -f fix || { echo 'no fix' yet; exit 1; }"
    card = meerkat.add(repo, "Mend", "--body", f"{EDIT}\n2> RUN: touch fix", "--verify", check)

    meerkat.run_until_idle()

    first, second = stub.calls()
    assert meerkat.status_of(card) == "in_review"
    assert first["conversation"] == second["conversation"]
    assert "no fix yet" in second["prompt"]


def test_an_agent_that_reads_its_input_to_the_end_gets_the_card_verbatim(meerkat, repo, stub):
    title, body = '/clear "it\'s" $(touch pwned) ../..', f"  first line\n\n{EDIT}\nRUN: cat $MEERKAT_BRIEF > brief"
    card = meerkat.add(repo, title, "--body", body)

    meerkat.run_until_idle()

    [call] = stub.calls()
    assert call["prompt"].startswith("Meerkat")
    assert f"\n{title}\n{body}\n" in call["prompt"]
    assert meerkat.status_of(card) == "in_review"
    assert "first line" in git(repo, "show", f"lane/{card}:brief")
    assert git(repo, "log", "-1", "--format=%s", f"lane/{card}") == title
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}").split() == ["brief", "work.txt"]


def test_a_card_with_no_check_is_delivered_as_unchecked(meerkat, repo, folder, stub):
    cards = [meerkat.add(place, "Write", "--body", EDIT) for place in (repo, folder)]

    meerkat.run_until_idle()

    assert all("unchecked" in meerkat.report(card)["conclusion"] for card in cards)
    status = meerkat("status").stdout
    assert all(words in status for words in ("in_review (unchecked, approved)", "in_review (unchecked)"))
    assert (folder / "work.txt").exists()


def test_a_script_succeeds_by_its_exit_code_and_is_blocked_at_once(meerkat, repo):
    quiet = meerkat.add(repo, "No diff", "--run", "true")
    failing = meerkat.add(repo, "Fails", "--run", "echo 'went' wrong >&2; exit 7")
    unchecked = meerkat.add(repo, "Fails its check", "--run", "touch a", "--verify", "true", "--verify", "exit 4")

    meerkat.run_until_idle()

    assert meerkat.status_of(quiet) == "in_review"
    shown = meerkat.show(failing)
    assert (shown["status"], [run["exit_code"] for run in shown["runs"]]) == ("blocked", [7])
    assert shown["runs"][0]["cost_usd"] is None
    assert "went wrong" in shown["waiting"]
    assert (meerkat.status_of(unchecked), len(meerkat.runs(unchecked))) == ("blocked", 1)
    assert [run.exit_code for run in meerkat.runs(unchecked, "check")] == [0, 4]


def test_huge_and_broken_lines_are_survived_and_the_transcript_is_bounded(meerkat, repo, stub):
    padding = "\n".join(f"BIG: {2_000_000 + number}" for number in range(25))
    card = meerkat.add(
        repo, "Chatter", "--body", f"SAY: At the start.\nRAW: not json\n{padding}\n{EDIT}\nSAY: At the end."
    )

    meerkat.run_until_idle()

    [run] = meerkat.runs(card)
    assert (run.outcome, run.tokens) == ("succeeded", 3 * 1250)
    assert sum(file.stat().st_size for file in (meerkat.state.runs / run.id).glob("output.*")) <= 6 * 1024 * 1024
    readable = meerkat("logs", card).stdout
    assert all(part in readable for part in ("At the start.", "not json", "were not kept", "At the end."))
    assert len(readable) < 30_000
    assert json.loads(meerkat("logs", card, "--raw").stdout.splitlines()[-1])["type"] == "result"
