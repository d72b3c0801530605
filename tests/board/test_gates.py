"""Delivery, review, and the way to done."""

import pytest

from tests.board.harness import BUILDER, CHECKER, HUMAN, REASON, report

CRITERIA = {"acceptance": ["Writes a header row", "Quotes commas"]}
PATH = {"kind": "path", "path": "export.py"}


def test_a_delivery_files_the_report_and_moves_the_card_together(board):
    card = board.claimed(meta=CRITERIA)
    answer = board.act(card, "deliver", report=report(*card["acceptance"]), seg="worker")
    assert (answer["status"], answer["round"], answer["waived"]) == ("in_review", 1, False)
    assert answer["task"]["report_latest_id"] == answer["report_id"]
    assert board.get(f"/tasks/{card['id']}/reports")["reports"] == [answer["report"]]
    assert (answer["report"]["seg"], answer["report"]["author"]["display_name"]) == ("worker", "builder")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({}, "REPORT_REQUIRED"),
        ({"no_report": True, "reason": "short"}, "VALIDATION_FAILED"),
        ({"no_report": True, "reason": REASON, "report": report()}, "VALIDATION_FAILED"),
        ({"report": report(conclusion="")}, "REPORT_INVALID"),
        ({"report": report(status="not_met")}, "REPORT_INVALID"),
        ({"report": report(evidence=[{"kind": "commit", "sha": "XYZ"}])}, "REPORT_INVALID"),
        ({"report": report(round=2)}, "REPORT_ROUND_MISMATCH"),
        ({"report": report(evidence=[PATH])}, "DELIVERY_NEEDS_COMMIT"),
        (
            {"report": report(acceptance=[{"text": "a", "status": "met", "note": "evidence[2]"}])},
            "ACCEPTANCE_INCOMPLETE",
        ),
        ({"report": report(acceptance=[{"text": "a", "status": "not_applicable"}])}, "REPORT_NOT_APPLICABLE_NOTE"),
        ({"report": report("x" * 70_000)}, "REPORT_TOO_LARGE"),
        ({"report": report(), "to": "done"}, "INVALID_TRANSITION"),
        ({"report": report(), "if_version": 1}, "VERSION_CONFLICT"),
    ],
)
def test_a_refused_delivery_writes_nothing(board, body, code):
    card = board.claimed()
    revision = board.health()["revision"]
    assert board.refused(card, "deliver", **body) == code
    assert (board.read(card), board.health()["revision"]) == (card, revision)
    assert board.get(f"/tasks/{card['id']}/reports")["reports"] == []


def test_a_long_report_is_shortened_and_its_criteria_stay_whole(board):
    card = board.claimed(acceptance_mode="off", meta={"acceptance": ["c" * 600]})
    evidence = [{"kind": "command", "cmd": "x" * 40_000, "exit_code": 0}] * 2
    filed = board.act(card, "deliver", report=report("c" * 600, evidence=evidence))["report"]
    assert filed["evidence_truncated"]
    assert len(filed["evidence"][0]["cmd"]) == 512
    assert board.act(card, "move", to="done")["status"] == "done"


def test_a_waiver_reaches_review_but_answers_no_criterion(board):
    card = board.claimed(acceptance_mode="off", meta=CRITERIA)
    assert board.refused(card, "move", to="in_review") == "REPORT_REQUIRED"
    answer = board.act(card, "deliver", no_report=True, reason=REASON)
    assert answer["waived"]
    assert answer["task"]["report_waiver"]["reason"] == answer["report_waivers"][0]["reason"] == REASON
    assert board.refused(card, "move", to="done") == "ACCEPTANCE_UNVERIFIED"


def test_done_wants_every_criterion_answered_and_met(board):
    card = board.claimed(acceptance_mode="off", meta=CRITERIA)
    short = report("Quotes commas", "Is fast", status="partial", leftovers="The rest")
    error = board.refusal("POST", f"/tasks/{card['id']}/deliver", {"to": "done", "report": short})
    assert error["details"] == {
        "missing": ["Writes a header row"],
        "blocking": ["Quotes commas", "Is fast"],
        "extra": ["Is fast"],
    }
    respelled = report("writes  a HEADER row", "Ｑuotes commas")
    assert board.act(card, "deliver", to="done", report=respelled)["task"]["claimed_by"] is None


def test_an_auto_card_is_done_after_an_approval_and_not_by_its_reviewer(board):
    card = board.delivered(meta=CRITERIA)
    assert board.refused(card, "move", HUMAN, to="done") == "REVIEW_REQUIRED"
    review = board.review(card)
    assert board.refused(card, "move", to="done") == "REVIEW_PENDING"
    board.act(review, "deliver", CHECKER, report=report(*card["acceptance"], conclusion="VERDICT: APPROVE\nGood."))
    assert board.refused(card, "move", CHECKER, to="done") == "ACCEPTANCE_FORBIDDEN"
    assert board.refused(review, "move", CHECKER, to="done") == "ACCEPTANCE_FORBIDDEN"
    board.act(card, "move", to="done")
    board.act(review, "move", to="done")
    assert board.refused(review, "reopen", reason=REASON) == "TERMINAL_STATE"


def test_a_human_card_wants_a_human_and_a_finished_review(board):
    card = board.delivered(acceptance_mode="human")
    review = board.review(card, "APPROVE")
    assert board.refused(card, "move", HUMAN, to="done") == "REVIEW_PENDING"
    board.act(review, "move", to="done")
    assert board.refused(card, "move", BUILDER, to="done") == "ACCEPTANCE_FORBIDDEN"
    board.act(card, "move", HUMAN, to="done")


def test_only_the_newest_verdict_of_this_round_counts(board):
    card = board.delivered()
    board.review(card, "APPROVE")
    board.review(card, "REJECT")
    assert board.refused(card, "move", to="done") == "REVIEW_REQUIRED"
    board.review(card, "APPROVE")
    board.act(card, "move", to="in_progress")
    assert board.act(card, "deliver", report=report())["round"] == 2
    assert board.refused(card, "move", to="done") == "REVIEW_REQUIRED"


@pytest.mark.parametrize(
    "flaw",
    [
        {"acceptance": report("Quotes commas")["acceptance"]},
        {"acceptance": [{"text": text, "status": "met"} for text in CRITERIA["acceptance"]]},
        {"evidence": [PATH]},
    ],
)
def test_an_approval_must_show_its_work(board, flaw):
    review = board.review(board.delivered(meta=CRITERIA))
    approval = report(*CRITERIA["acceptance"], conclusion="VERDICT: APPROVE", **flaw)
    assert board.refused(review, "deliver", CHECKER, report=approval) == "ACCEPTANCE_INCOMPLETE"


def test_only_a_delivered_round_can_be_reviewed(board):
    def code(**fields):
        return board.refusal("POST", "/tasks", {"project_id": "demo", "title": "Review", **fields})["code"]

    card = board.delivered()
    review = board.review(card, "REJECT")
    assert (review["role"], review["review_of_id"], review["acceptance_mode"]) == ("review", card["id"], "off")
    assert code(review_of=card["id"], review_round=2) == "VALIDATION_FAILED"
    assert code(review_of=board.card()["id"]) == code(review_of=review["id"]) == "VALIDATION_FAILED"
    assert code(kind="review") == code(review_of=card["id"], acceptance_mode="auto") == "REVIEW_CARD_MARKER_INVALID"
