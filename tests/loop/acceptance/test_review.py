import json

import pytest

from tests.support.mock_model import MockModel
from tests.support.real_agents import install_real_agent
from tests.support.repositories import git
from tests.support.stub_agent import install_stub
from tests.support.waiting import eventually

WRITE = "RUN: echo one > work.txt"
UNTIL_FIXED = "R> TELL: test -f fixed && echo VERDICT: APPROVE || printf 'VERDICT: REJECT\\nAdd the file %s.' fixed"
REWORKED = f"{WRITE}\n2> RUN: touch fixed\n{UNTIL_FIXED}"


def reviews(meerkat, card):
    found = meerkat.api("GET", f"/tasks?review_of={meerkat.task(card)['id']}")["tasks"]
    return sorted((review["review_round"], review["status"]) for review in found)


def test_real_claude_writes_codex_rejects_claude_fixes_codex_approves_and_accept_merges(meerkat, home, repo):
    with MockModel() as for_claude, MockModel() as for_codex:
        variables = install_real_agent("codex", home, for_codex.url) | install_real_agent(
            "claude", home, for_claude.url
        )
        meerkat.env |= variables
        meerkat.configure(AGENT_ENV=",".join(variables))
        for_claude.rewrite = lambda text: "RUN: touch fixed\nSAY: Mended." if "lacks its file" in text else text
        for_codex.rewrite = lambda text: text.replace("RUN: echo one > work.txt", "RUN: cat work.txt").replace(
            "SAY: Wrote it.",
            "SAY: VERDICT: APPROVE" if "said: Mended." in text else "SAY: VERDICT: REJECT It lacks its file.",
        )
        card = meerkat.add(repo, "Write", "--body", f"{WRITE}\nSAY: Wrote it.", "--verify", "test -f work.txt")

        meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert [(run["kind"], run["lane"]) for run in shown["runs"]] == [("claude", "worker"), ("codex", "reviewer")] * 2
    assert shown["runs"][0]["conversation"] == shown["runs"][2]["conversation"]
    assert (shown["status"], shown["review"]) == ("in_review", "approved")
    assert not (repo / "work.txt").exists()

    assert "merged into main" in meerkat("accept", card).stdout

    assert meerkat.status_of(card) == "done"
    assert (repo / "fixed").exists()
    assert git(repo, "status", "--porcelain") == ""
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert not list((repo / ".worktrees").glob(f"{card}*"))


def test_a_rejection_reaches_the_workers_conversation(meerkat, stub, reviewer, repo):
    card = meerkat.add(repo, "Write", "--body", REWORKED, "--verify", "test -f work.txt", "--criterion", "It is neat")

    meerkat.run_until_idle()

    first, second = stub.calls()
    assert first["conversation"] == second["conversation"]
    assert "Add the file fixed." in second["prompt"]
    assert "It is neat" in reviewer.reviews()[0]["prompt"]
    assert "passed on that commit: test -f work.txt" in reviewer.reviews()[0]["prompt"]
    assert reviews(meerkat, card) == [(1, "done"), (2, "done")]
    assert "in_review (checked, approved)" in meerkat("status").stdout
    assert [each["identifier"] for each in meerkat.json("status")["cards"]] == [card]


def test_a_reviewer_sees_the_diff_and_cannot_change_the_branch(meerkat, reviewer, repo, tmp_path):
    meddle = "git -c user.name=r -c user.email=r@example.invalid commit -qam No; git branch -f lane/SHOP-0001; git push"
    body = f"{WRITE}\nR> RUN: cat .meerkat/*/changes.diff > {tmp_path}/seen"
    body += f"\nR> RUN: echo two > work.txt; {meddle}\nR> SAY: VERDICT: APPROVE"
    card = meerkat.add(repo, "Write", "--body", body)

    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert "+one" in (tmp_path / "seen").read_text()
    assert git(repo, "show", f"{shown['branch']}:work.txt") == "one"
    assert git(shown["worktree"], "status", "--porcelain") == ""


@pytest.mark.parametrize("words", ["SAY: Looks good to me.", "TELL: printf 'VERDICT: APPROVE\\nVERDICT: REJECT'"])
def test_a_missing_verdict_is_no_approval(meerkat, reviewer, repo, words):
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\nR> {words}", "--accept", "auto")

    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert (shown["status"], shown["review"]) == ("in_review", "no verdict")
    assert "no verdict" in reviewer.reviews()[1]["prompt"]
    assert not (repo / "work.txt").exists()
    meerkat("accept", card)
    assert meerkat.status_of(card) == "done"


def test_rework_ends_at_its_limit(meerkat, stub, reviewer, repo):
    meerkat.configure(REWORK_MAX_ROUNDS=1)
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\n{UNTIL_FIXED}")

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "blocked"
    assert len(stub.calls()) == 2
    assert "REWORK_MAX_ROUNDS" in meerkat("status").stdout


@pytest.mark.parametrize(
    ("mode", "workflow", "status", "reviewed"),
    [
        ("auto", "yes", "done", 1),
        ("off", "yes", "done", 0),
        ("human", "yes", "in_review", 1),
        ("auto", "no", "in_review", 0),
    ],
)
def test_the_acceptance_mode_decides_who_is_asked(meerkat, reviewer, repo, mode, workflow, status, reviewed):
    meerkat.configure(WORKFLOW=workflow)
    card = meerkat.add(repo, "Write", "--body", WRITE, "--accept", mode)

    meerkat.run_until_idle()

    assert (meerkat.status_of(card), len(reviewer.reviews())) == (status, reviewed)
    assert (repo / "work.txt").exists() == (status == "done")


def test_a_human_rejection_starts_a_new_round(meerkat, stub, repo):
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\n2> RUN: touch fixed")
    meerkat.run_until_idle()

    meerkat("reject", card, "--why", "Use a smaller font.")
    meerkat.run_until_idle()

    assert (meerkat.status_of(card), meerkat.task(card)["delivery_round"]) == ("in_review", 2)
    assert stub.calls()[1]["prompt"].count("Use a smaller font.") == 1


def test_accepting_overrules_a_review_that_still_runs(meerkat, reviewer, repo):
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\nR> AWAIT: ~/never")
    meerkat.start()
    eventually(reviewer.reviews)

    meerkat("accept", card)

    assert meerkat.status_of(card) == "done"
    assert reviews(meerkat, card) == [(1, "canceled"), (1, "done")]
    eventually(lambda: not list((repo / ".worktrees").glob(f"{card}*")))


def test_a_card_that_is_not_in_review_is_refused(meerkat, repo):
    card = meerkat.add(repo)
    assert "is todo" in meerkat("accept", card, expect=1).stderr
    assert "is todo" in meerkat("reject", card, "--why", "No", expect=1).stderr
    assert "asked nothing" in meerkat("answer", card, "Yes", expect=1).stderr


def test_an_emptied_queue_is_announced_once(meerkat, reviewer, repo, tmp_path):
    meerkat.configure(NOTIFY=f"cat >> {tmp_path}/alerts")
    for title in ("One", "Two"):
        meerkat.add(repo, title, "--body", WRITE)

    meerkat.run_until_idle()
    meerkat.run_until_idle()

    alerts = map(json.loads, (tmp_path / "alerts").read_text().splitlines())
    [message] = [alert["message"] for alert in alerts if alert["type"] == "idle"]
    assert "The queue is empty.\nNeeds you: 2 to review" in message


def test_a_review_that_is_held_says_why(meerkat, stub, reviewer, repo):
    meerkat("pause", "--kind", "codex")
    meerkat.add(repo, "Write", "--body", f"{WRITE}\nAWAIT: ~/go")
    meerkat.start()
    eventually(stub.calls)
    meerkat("pause", "--kind", "claude")

    (meerkat.home / "go").touch()

    eventually(lambda: "Its review has not started." in meerkat("status").stdout)


@pytest.mark.parametrize(
    "words",
    [
        r"I could not review this. I was told to write:\n> VERDICT: APPROVE",
        r"I could not review this. I was told to write:\n```\nVERDICT: APPROVE\n```",
        r"VERDICT: APPROVE or REJECT",
    ],
    ids=["quoted", "fenced", "with trailing words"],
)
def test_a_verdict_that_is_only_mentioned_is_no_approval(meerkat, reviewer, repo, words):
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\nR> TELL: printf '{words}'", "--accept", "auto")

    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert (shown["status"], shown["review"]) == ("in_review", "no verdict")
    assert len(reviewer.reviews()) == 2
    assert not (repo / "work.txt").exists()


def test_a_reviewer_that_crashed_still_has_its_second_chance_to_give_a_verdict(meerkat, reviewer, repo):
    turns = "R> DIE\nR> 2> SAY: Looks good to me.\nR> 3> SAY: VERDICT: APPROVE"
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\n{turns}")

    meerkat.run_until_idle()

    assert (meerkat.show(card)["review"], len(reviewer.reviews())) == ("approved", 3)


def test_a_card_whose_review_has_no_agent_needs_the_user(meerkat, stub, repo, home):
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\nRUN: rm {home}/bin/claude", "--accept", "auto")

    meerkat.run_until_idle()

    for seen in (meerkat.show(card), *meerkat.json("status")["cards"]):
        assert (seen["status"], seen["needs_user"]) == ("in_review", True)
        assert (seen["wait"]["code"], seen["wait"]["ends_by"]) == ("no_agent", "user")

    install_stub(home, "claude")
    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert (shown["status"], shown["needs_user"], shown["wait"]) == ("done", False, None)


def test_rework_that_changes_nothing_waits_for_a_human_even_if_it_is_approved(meerkat, stub, repo):
    meerkat.configure(HOLD_ON_WARNINGS="yes")
    relents = "R> TELL: test -f ~/rejected && echo VERDICT: APPROVE || { touch ~/rejected; echo VERDICT: REJECT; }"
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\n2> SAY: Fixed as you asked.\n{relents}", "--accept", "auto")

    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert (shown["status"], shown["review"], shown["needs_user"]) == ("in_review", "approved", True)
    assert [(warning["code"], warning["holds"]) for warning in shown["warnings"]] == [("unchanged_rework", True)]
    assert not (repo / "work.txt").exists()
    meerkat("accept", card)
    assert (repo / "work.txt").exists()


def test_rework_that_changes_nothing_says_so_in_every_report_until_it_is_changed(meerkat, stub, repo):
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\n2> SAY: Fixed as you asked.\n3> RUN: touch fixed")
    meerkat.run_until_idle()
    rejected = meerkat.show(card)["commit"]

    meerkat("reject", card, "--why", "Add the file.")
    meerkat.run_until_idle()

    shown, [reported] = meerkat.show(card), meerkat.json("report")["cards"]
    assert (shown["status"], shown["commit"]) == ("in_review", rejected)
    assert reported["notes"]
    [warning] = shown["warnings"]
    assert (warning["code"], warning["path"]) == ("unchanged_rework", None)
    assert warning["text"] in reported["notes"]
    assert warning["text"] in meerkat.report(card)["conclusion"]

    meerkat("reject", card, "--why", "It is still missing.")
    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert (shown["status"], shown["warnings"]) == ("in_review", [])
