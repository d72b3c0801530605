"""The current code takes over from the release in the middle of a night, and finishes it as the release would have."""

from collections import Counter

import pytest

from loopstate.paths import StateDir
from loopstate.store import open_store
from tests.compatibility.night import KINDS, PATIENCE, leave_a_night_unfinished
from tests.compatibility.release import install_release
from tests.compatibility.user import user_of
from tests.support.repositories import git
from tests.support.stub_agent import Stub
from tests.support.waiting import eventually

# For each card: its status after the takeover, its status in the end, how often its script or agent was started in
# all, how often a reviewer was, and how many lines its file has on main.
EXPECTED = {
    "working": ("in_progress", "done", 1, 1, 1),
    "checking": ("in_progress", "done", 1, 0, 1),
    "directed": ("in_progress", "done", 1, 0, 1),
    "paused": ("in_progress", "done", 2, 0, 1),
    "limited": ("in_progress", "done", 2, 0, 1),
    "asked": ("awaiting", "done", 2, 0, 1),
    "failed": ("blocked", "done", 2, 0, 1),
    "released": ("canceled", "done", 2, 0, 1),
    "base-failed": ("todo", "done", 1, 0, 1),
    "base-running": ("todo", "done", 1, 0, 1),
    "unsent": ("done", "done", 1, 0, 1),
    "delivered": ("in_review", "done", 1, 0, 1),
    "in-place": ("in_review", "done", 1, 0, 1),
    "reviewing": ("in_review", "done", 1, 1, 1),
    "review-paused": ("in_review", "done", 1, 2, 1),
    "predecessor": ("in_review", "done", 2, 2, 2),
    "approved": ("in_review", "done", 1, 1, 1),
    "no-verdict": ("in_review", "done", 1, 2, 1),
    "accepted": ("in_review", "done", 1, 0, 1),
    "accepted-early": ("in_review", "done", 1, 0, 1),
    "landing": ("in_review", "done", 1, 0, 1),
    "next-to-land": ("in_review", "done", 1, 0, 1),
    "rejected": ("todo", "done", 2, 2, 2),
    "restacked": ("todo", "done", 1, 0, 1),
    "blocked": ("blocked", "blocked", 1, 0, 0),
    "landed": ("done", "done", 1, 0, 1),
    "closed": ("done", "done", 1, 1, 1),
    "unmergeable": ("done", "done", 1, 1, 0),
    "cancelled": ("canceled", "canceled", 1, 1, 0),
}
TO_ACCEPT = ("delivered", "in-place", "approved", "no-verdict", "predecessor", "restacked", "rejected")
REPOSITORIES = ("shop", "site", "broken", "slow")


@pytest.mark.timeout(480)
def test_every_card_of_the_release_goes_on_from_where_it_was(home, tmp_path):
    with user_of(home, install_release(tmp_path / "release")) as before, user_of(home) as user:
        night = leave_a_night_unfinished(before)
        cards = night.cards
        live_runs = [run for (run,) in night.query("SELECT id FROM runs WHERE ended_at IS NULL")]
        assert len(live_runs) == 7  # two agents, a reviewer, the director, a check, a base check and a landing's check

        user.start_supervisor()

        eventually((user.root / ".data/runtime.json").exists)  # it starts the board
        _until_statuses(user, cards, {name: row[0] for name, row in EXPECTED.items()})
        with open_store(StateDir(user.root / "loop")) as store:
            assert {run.id for run in store.ledger.open_runs()} == set(live_runs)
        _check_what_is_shown(user, cards)

        _move_every_card_on(user, cards)

        _until_statuses(user, cards, {name: row[1] for name, row in EXPECTED.items()})
        with open_store(StateDir(user.root / "loop")) as store:
            eventually(lambda: [job.order.title for job in store.queue.delivered()] == ["blocked"])
            user.run("stop")
            assert [store.ledger.run(run).outcome for run in live_runs] == ["succeeded"] * len(live_runs)
            assert (store.queue.active(), store.outbox.letters()) == ([], [])
            runs = {name: store.ledger.runs_of_card(user.task(card)["id"]) for name, card in cards.items()}
        assert {name: _starts(runs[name]) for name in cards} == {name: row[2:4] for name, row in EXPECTED.items()}
        _check_the_agents_own_record(home, cards, runs)
        _check_what_landed(home)


def _until_statuses(user, cards, expected):
    def statuses():
        return {name: user.task(card)["status"] for name, card in cards.items()}

    try:
        eventually(lambda: statuses() == expected, PATIENCE)
    finally:
        assert statuses() == expected  # this names the cards that differ


def _check_what_is_shown(user, cards):
    status = user.json("status")
    shown = {card["title"]: card for card in status["cards"] if card["identifier"] in cards.values()}
    assert {name for name, card in shown.items() if card["accepted"]} == {
        *("accepted", "accepted-early", "landing", "next-to-land")
    }
    reviews = {name: shown[name]["review"] for name in ("reviewing", "approved", "no-verdict")}
    assert reviews == {"reviewing": "pending", "approved": "approved", "no-verdict": "no verdict"}
    assert "Red or blue?" in shown["asked"]["waiting"]
    assert cards["approved"] in shown["accepted-early"]["waiting"]
    assert {hold["scope"] for hold in status["holds"]} == {"kind:pi", "project:shop"}


def _move_every_card_on(user, cards):
    (user.home / "go").touch()
    for file in ("hold", "hold-landing"):
        (user.home / file).unlink()
    user.run("resume", "--project", "shop")
    user.run("resume", "--kind", "pi")
    user.run("answer", cards["asked"], "Blue.")
    [review] = user.api("GET", f"/tasks?review_of={user.task(cards['review-paused'])['id']}")["tasks"]
    user.run("retry", review["identifier"], *(cards[name] for name in ("paused", "failed", "released", "base-failed")))

    # An agent that ended before the director's answer would leave its card with an open question.
    eventually(lambda: user.api("GET", f"/tasks/{cards['directed']}/comments")["comments"][-1]["kind"] != "question")
    (user.home / "answered").touch()

    def is_ready(name):
        with open_store(StateDir(user.root / "loop")) as store:
            job = store.queue.job_named(cards[name])
        is_reviewed = job.order.script or job.review in ("approved", "no verdict")
        is_delivered = job.is_delivered and not job.sent_back
        return is_reviewed and is_delivered and user.task(cards[name])["status"] == "in_review"

    eventually(lambda: all(map(is_ready, TO_ACCEPT)), PATIENCE)
    user.run("accept", "--no-wait", *(cards[name] for name in TO_ACCEPT))


def _starts(runs):
    lanes = Counter(run.lane for run in runs if run.phase == "work")
    return lanes["worker"], lanes["reviewer"]


def _check_the_agents_own_record(home, cards, runs):
    """The ledger would not show an agent that was started behind its back."""
    calls = [call for kind in KINDS for call in (*Stub(home, kind).calls(), *Stub(home, kind).reviews())]

    def turns(name):
        return [call for call in calls if call["cwd"].endswith(f"/.worktrees/{cards[name]}")]

    assert len(calls) <= sum(run.kind in KINDS for each in runs.values() for run in each)
    assert len(turns("working")) == len(turns("directed")) == 1
    for name in ("paused", "limited", "asked", "released", "rejected"):
        first, second = turns(name)
        assert first["conversation"] == second["conversation"], name
    assert "Blue." in turns("asked")[1]["prompt"]
    assert "Say it twice." in turns("rejected")[1]["prompt"]


def _check_what_landed(home):
    files = [file for project in (*REPOSITORIES, "plain") for file in (home / project).glob("*.txt")]
    lines = {file.stem: len(file.read_text().splitlines()) for file in files}
    assert lines == {name: row[4] for name, row in EXPECTED.items() if row[4]}
    for project in REPOSITORIES:
        assert git(home / project, "status", "--porcelain") == ""
        landed = list((home / project).glob("*.txt"))
        moves_of_main = len(git(home / project, "reflog", "main").splitlines()) - 1
        assert 0 < moves_of_main <= len(landed)
