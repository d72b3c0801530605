"""The transition table, claims and candidates."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pytest

from loopstate.timestamps import to_iso
from supervisor.board.model import Actor, Task
from supervisor.board.rules.claims import Claim, decide_claim
from supervisor.board.rules.ordering import candidate_order, candidate_reason
from supervisor.foundation.transport.errors import BoardError
from tests.board.harness import BUILDER, CHECKER, HUMAN, REASON

# For a card in mode off: how it gets to each status from todo, and where it may go from there.
LIFE = {
    "backlog": ("backlog", "todo canceled"),
    "todo": ("", "in_progress backlog blocked canceled"),
    "in_progress": ("in_progress", "in_review blocked awaiting todo canceled backlog done"),
    "awaiting": ("in_progress awaiting", "in_progress todo canceled"),
    "in_review": ("in_progress in_review", "done in_progress blocked canceled"),
    "blocked": ("in_progress blocked", "todo in_progress in_review canceled backlog"),
    "done": ("in_progress done", "todo"),
    "canceled": ("canceled", "todo"),
}
NEW_ROUNDS = {("in_review", "in_progress"), ("in_review", "blocked"), ("done", "todo"), ("canceled", "todo")}

NOW, MINUTE, HOUR = 1_900_000_000, 60, 3600
ME, OTHER = Actor.named("me", "claude"), Actor.named("other", "claude")


def task(status="todo", *, silent=None, age=0, **fields):
    times = dict.fromkeys(("status_changed_at", "created_at", "updated_at"), to_iso(NOW - age))
    heartbeat = None if silent is None else to_iso(NOW - silent)
    return Task(
        id="1", identifier="A-1", project_id="a", title="t", status=status, heartbeat_at=heartbeat, **times, **fields
    )


def move(to):
    return {"to": to, "reason": REASON, "no_report": to == "in_review", "awaiting_reason": "E1", "question": "Which?"}


@pytest.mark.parametrize("status", LIFE)
def test_a_card_moves_only_along_the_table(board, status):
    path, allowed = (text.split() for text in LIFE[status])
    for to in LIFE:
        card = board.card(acceptance_mode="off")
        for step in path:
            board.act(card, "move", **move(step))
        if to in allowed:
            after = board.act(card, "move", **move(to))["task"]
            assert (after["status"], after["delivery_round"]) == (to, 1 + ((status, to) in NEW_ROUNDS))
            keeps_claim = to in ("in_progress", "awaiting", "in_review", "blocked") and (status, to) != (
                "todo",
                "blocked",
            )
            assert bool(after["claimed_by"]) == bool(after["heartbeat_at"]) == keeps_claim
        else:
            error = board.refusal("POST", f"/tasks/{card['id']}/move", move(to))
            assert error["code"] == ("TERMINAL_STATE" if status in ("done", "canceled") else "INVALID_TRANSITION")
            assert error["details"]["allowed"] == allowed


@pytest.mark.parametrize(
    ("card", "expected", "when_stealing"),
    [
        (task(), Claim.TAKEN, None),
        (task(assignee=ME), Claim.TAKEN, None),
        (task(assignee=OTHER), "not_assignee", Claim.STOLEN),
        (task(kind="epic"), "not_claimable", None),
        (task("in_progress", holder=ME, silent=10 * MINUTE), Claim.REUSED, None),
        (task("in_progress", holder=ME, silent=10 * MINUTE + 1), Claim.TAKEN, None),
        (task("in_progress", holder=OTHER, silent=6 * HOUR), "EXECUTION_ACTIVE", None),
        (task("in_progress", holder=OTHER, silent=6 * HOUR + 1), Claim.STOLEN, None),
        (task("in_progress", holder=OTHER, assignee=ME), Claim.STOLEN, None),
        (task("in_progress", holder=OTHER, assignee=OTHER, silent=7 * HOUR), "not_assignee", Claim.STOLEN),
        (task("in_progress"), "EXECUTION_STATE_CORRUPT", None),
        (task("backlog"), "INVALID_TRANSITION", None),
        (task("in_review", holder=ME, silent=0), "INVALID_TRANSITION", None),
    ],
)
def test_the_claim_table(card, expected, when_stealing):
    def outcome(allow_steal):
        try:
            return decide_claim(card, ME, NOW, allow_steal=allow_steal)
        except BoardError as error:
            return error.code

    assert (outcome(False), outcome(True)) == (expected, when_stealing or expected)


def test_among_racing_claims_exactly_one_wins(board):
    card, barrier = board.card(), Barrier(12)

    def claim(number):
        barrier.wait()
        return board.send("POST", f"/tasks/{card['id']}/claim", actor={"kind": "pi", "id": f"racer {number}"}).json()

    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(claim, range(12)))
    (winner,) = [answer["data"]["task"] for answer in answers if answer["ok"]]
    assert {answer["error"]["code"] for answer in answers if not answer["ok"]} == {"EXECUTION_ACTIVE"}
    assert board.read(card) == winner


def test_a_repeated_claim_writes_nothing_and_a_stale_one_fails(board):
    card = board.card()
    assert (
        board.refused(card, "claim", if_version=7)
        == board.refused(card, "claim", if_version=None)
        == "VERSION_CONFLICT"
    )
    first = board.act(card, "claim", if_version=1)
    assert board.act(card, "claim") == first | {"reused": True}


def test_names_match_after_folding_and_never_by_substring(board):
    card = board.card(assignee="Night  Builder")
    assert board.refused(card, "claim", {"kind": "pi", "id": "night"}) == "not_assignee"
    assert (
        board.act(card, "claim", {"kind": "pi", "id": " ｎight builder"})["task"]["claimed_by"] == card["assignee_id"]
    )


def test_a_steal_wants_a_reason_and_leaves_a_comment(board):
    card = board.card(assignee="checker")
    assert board.refused(card, "claim", allow_steal=True) == "VALIDATION_FAILED"
    assert board.act(card, "claim", allow_steal=True, reason=REASON)["stole"]
    assert [comment["kind"] for comment in board.get(f"/tasks/{card['id']}/comments")["comments"]] == ["change"]


def test_only_the_holder_keeps_a_card_alive(board):
    card = board.claimed()
    assert board.act(card, "heartbeat")["task"]["version"] == card["version"] + 1
    assert board.refused(card, "heartbeat", CHECKER) == "EXECUTION_ACTIVE"
    board.act(card, "move", to="blocked", blocked_reason="external")
    assert board.refused(card, "heartbeat") == "INVALID_TRANSITION"


def test_a_card_is_never_in_progress_without_a_holder(board):
    card = board.card(status="blocked")
    board.act(card, "move", to="in_progress")
    assert board.act(card, "claim")["reused"]


def test_a_card_awaits_only_with_a_question_and_a_human_answer_requeues_it(board):
    card = board.claimed()
    assert board.refused(card, "move", to="awaiting") == "VALIDATION_FAILED"
    assert board.refused(card, "move", to="awaiting", awaiting_reason="E3") == "QUESTION_REQUIRED"
    board.act(card, "comments", body="Which delimiter?", kind="question")
    board.act(card, "move", to="awaiting", awaiting_reason="E3")
    board.act(card, "comments", BUILDER, body="Still waiting")
    assert board.read(card)["status"] == "awaiting"
    board.act(card, "comments", HUMAN, body="A comma")
    assert [board.read(card)[name] for name in ("status", "awaiting_reason", "claimed_by")] == ["todo", None, None]
    board.act(card, "claim")
    assert board.refused(card, "move", to="awaiting", awaiting_reason="E3") == "QUESTION_REQUIRED"


def test_only_a_finished_card_reopens_and_only_with_a_reason(board):
    assert board.refused(board.card(status="backlog"), "reopen", reason=REASON) == "INVALID_TRANSITION"
    card = board.card(status="canceled")
    assert board.refused(card, "reopen") == "VALIDATION_FAILED"
    assert board.act(card, "reopen", reason=REASON)["status"] == "todo"


def test_candidates_are_unblocked_cards_by_reason_then_weight(board):
    project = board.project()
    free = board.card(project, priority="urgent")
    low, high, waiting = (board.card(project, assignee="picker", priority=word) for word in ("low", "high", "high"))
    board.card(project, assignee="picker", kind="epic")
    board.card(project, assignee="someone else")
    board.act(board.card(project, status="canceled"), "relations", type="blocks", target=waiting["id"])

    def offered(query):
        candidates = board.get(f"/tasks/candidates?assignee=picker{query}")["candidates"]
        return [(card["id"], card["reason"]) for card in candidates if card["project"] == project]

    assert offered("&stale=1") == [(high["id"], "ready"), (low["id"], "ready")]
    assert offered("&include_unassigned=yes")[2:] == [(free["id"], "unassigned")]
    assert (
        board.refused(waiting, "claim", {"kind": "pi", "id": "picker"}, check_blockers=True) == "BLOCKED_BY_PREDECESSOR"
    )


def test_time_makes_a_claim_stale_and_a_waiting_card_heavier():
    mine = task("in_progress", holder=ME, silent=31 * MINUTE)
    assert candidate_reason(mine, ME.id, NOW - 2 * MINUTE) is None
    assert candidate_reason(mine, ME.id, NOW) == "stale_same"
    assert candidate_reason(replace(mine, holder=OTHER), ME.id, NOW) is None
    assert candidate_reason(replace(mine, holder=OTHER), ME.id, NOW + 6 * HOUR) == "stale_any"
    old, fresh = task(priority="low", age=72 * HOUR), task(priority="high")
    assert candidate_order(old, "ready", 0, NOW) < candidate_order(fresh, "ready", 0, NOW)
    assert candidate_order(fresh, "ready", 3, NOW) < candidate_order(old, "ready", 0, NOW)
