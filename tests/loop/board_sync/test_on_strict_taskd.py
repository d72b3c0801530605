"""The real command against a board that has none of our embedded one's extensions."""

import pytest

from tests.support.repositories import git
from tests.support.waiting import eventually

WRITE = "RUN: echo one > work.txt"
CHECKED = ("--verify", "test -f work.txt", "--criterion", "It is neat")
UNTIL_FIXED = "R> TELL: test -f fixed && echo VERDICT: APPROVE || printf 'VERDICT: REJECT\\nAdd the file %s.' fixed"


@pytest.fixture
def build():
    return "latest"


@pytest.fixture
def meerkat(taskd, meerkat, build):
    """Races and lookups aside, we ask for nothing that the latest board turns down."""
    taskd.db.is_latest = build == "latest"
    meerkat.configure(ALLOW_BOARD_COMMANDS="yes")
    yield taskd.serve(meerkat)
    assert not (meerkat.root / ".data").exists()
    if build == "latest":
        errors = [(code, words) for code, words in taskd.errors if code not in ("VERSION_CONFLICT", "NOT_FOUND")]
        # A heartbeat can be on its way while its card moves on.
        assert [words for code, words in errors if code != "INVALID_TRANSITION" or "/heartbeat" not in words] == []


def reviews(taskd, card):
    return [(review["review_round"], review["status"]) for review in taskd.reviews_of(card)]


def test_a_card_is_added_edited_run_and_delivered(meerkat, taskd, stub, repo):
    card = meerkat.add(repo, "Draft", "--body", WRITE, *CHECKED)
    meerkat("edit", card, "--title", "Write", "--priority", "high", "--criterion", "It is short")

    meerkat.run_until_idle()

    task, shown, status = taskd.task(card), meerkat.show(card), meerkat.json("status")
    assert (task["priority"], task["acceptance"]) == ("high", ["It is neat", "It is short"])
    assert (shown["title"], shown["status"], len(stub.calls())) == ("Write", "in_review", 1)
    assert git(repo, "show", f"{shown['branch']}:work.txt") == "one"
    assert (status["board"]["url"], status["board"]["reachable"]) == (taskd.url, True)
    assert [(each["identifier"], each["status"]) for each in status["cards"]] == [(card, "in_review")]
    assert [row["status"] for row in taskd.db.sessions.values()] == ["closed"] * 2, "the worker's and the reviewer's"


def test_who_accepts_a_card_can_be_changed(meerkat, taskd, repo):
    card = meerkat.add(repo, "Draft", "--run", "true", "--accept", "auto")

    meerkat("edit", card, "--accept", "human")

    assert taskd.task(card)["acceptance_mode"] == "human"


def test_a_failure_blocks_and_a_retry_delivers(meerkat, taskd, repo, tmp_path):
    card = meerkat.add(repo, "Needs a file", "--run", f"cp {tmp_path}/needed result")
    meerkat.run_until_idle()
    assert taskd.status_of(card) == "blocked"
    assert "Blocked." in taskd.db.comments[-1]["body"]

    (tmp_path / "needed").touch()
    meerkat("retry", card)
    meerkat.run_until_idle()

    assert taskd.status_of(card) == "in_review"


def test_a_successor_builds_on_its_predecessor_and_both_land(meerkat, taskd, repo):
    first = meerkat.add(repo, "First", "--run", "echo one > first")
    second = meerkat.add(repo, "Second", "--run", "cp first second", "--after", first)

    meerkat.run_until_idle()
    meerkat("accept", first, second)

    assert (taskd.status_of(first), taskd.status_of(second)) == ("done", "done")
    assert (repo / "second").read_text() == "one\n"


def test_events_start_and_cancel_a_run_and_heartbeats_keep_its_claim(meerkat, taskd, stub, repo, tmp_path):
    meerkat.configure(CONTINUE_INTERVAL="1h", PING_INTERVAL=0.2)
    meerkat.start()
    card = meerkat.add(repo, "Slow", "--body", f"AWAIT: {tmp_path}/never\n2> {WRITE}")
    eventually(stub.calls)
    beaten = taskd.task(card)["heartbeat_at"]
    eventually(lambda: taskd.task(card)["heartbeat_at"] > beaten)

    meerkat("cancel", card)
    eventually(lambda: meerkat.show(card)["phase"] is None)
    assert taskd.status_of(card) == "canceled"

    meerkat("retry", card)
    eventually(lambda: len(stub.calls()) == 2)
    assert taskd.task(card)["delivery_round"] == 2


@pytest.mark.parametrize("build", ["latest", "earlier"])
def test_a_delivered_card_is_cancelled(meerkat, taskd, repo):
    card = meerkat.add(repo, "Unwanted", "--run", "touch file")
    meerkat.run_until_idle()

    meerkat("cancel", card)

    assert taskd.status_of(card) == "canceled"


@pytest.mark.parametrize("build", ["latest", "earlier"])
def test_a_card_is_rejected_reworked_approved_and_accepted(meerkat, taskd, stub, reviewer, repo):
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\n2> RUN: touch fixed\n{UNTIL_FIXED}", *CHECKED)

    meerkat.run_until_idle()
    assert "Add the file fixed." in stub.calls()[1]["prompt"]
    assert (taskd.status_of(card), reviews(taskd, card)) == ("in_review", [(1, "done"), (2, "done")])

    meerkat("accept", card)
    assert taskd.status_of(card) == "done"
    assert (repo / "fixed").exists()


def test_accepting_without_a_review_files_one(meerkat, taskd, stub, repo):
    meerkat.configure(WORKFLOW="no")  # so that no agent reviews it
    card = meerkat.add(repo, "Write", "--body", WRITE, *CHECKED)
    meerkat.run_until_idle()
    assert reviews(taskd, card) == []

    meerkat("accept", card)

    assert (taskd.status_of(card), reviews(taskd, card)) == ("done", [(1, "done")])


def test_accepting_overrules_a_review_that_gave_no_verdict(meerkat, taskd, stub, reviewer, repo):
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\nR> SAY: Looks good to me.", *CHECKED)
    meerkat.run_until_idle()

    meerkat("accept", card)

    assert (taskd.status_of(card), reviews(taskd, card)) == ("done", [(1, "canceled"), (1, "done")])


def test_cards_that_need_no_human_land_by_themselves(meerkat, taskd, stub, reviewer, repo):
    cards = [
        meerkat.add(repo, "Reviewed", "--body", WRITE, "--accept", "auto", *CHECKED),
        meerkat.add(repo, "Only checked", "--run", "touch checked", "--accept", "auto"),
        meerkat.add(repo, "Trusted", "--run", "touch trusted", "--accept", "off"),
    ]

    meerkat.run_until_idle()

    assert [taskd.status_of(card) for card in cards] == ["done"] * 3
    assert [reviews(taskd, card) for card in cards] == [[(1, "done")], [(1, "done")], []]


def test_a_humans_rejection_starts_a_new_round(meerkat, taskd, stub, repo):
    card = meerkat.add(repo, "Write", "--body", f"{WRITE}\n2> RUN: touch fixed")
    meerkat.run_until_idle()

    meerkat("reject", card, "--why", "Use a smaller font.")
    meerkat.run_until_idle()

    assert (taskd.status_of(card), taskd.task(card)["delivery_round"]) == ("in_review", 2)
    assert "Use a smaller font." in stub.calls()[1]["prompt"]


def test_a_question_waits_for_its_answer(meerkat, taskd, stub, repo):
    ask = "RUN: cd .meerkat/*/ && echo Which colour? > question.md"
    card = meerkat.add(repo, "Paint", "--body", f"{ask}\n2> {WRITE}")
    meerkat.run_until_idle()
    assert taskd.status_of(card) == "awaiting"
    assert "Which colour?" in meerkat("show", card).stdout

    meerkat("answer", card, "Ochre.")
    meerkat.run_until_idle()

    assert taskd.status_of(card) == "in_review"
    assert "Ochre." in stub.calls()[1]["prompt"]
