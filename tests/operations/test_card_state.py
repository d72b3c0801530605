"""Where a card stands, for every view at once."""

from dataclasses import replace

import pytest

from loopstate.lifecycle.record import CardWarning
from loopstate.lifecycle.states import (
    Accepted,
    Asked,
    Closed,
    Delivered,
    Failed,
    Landing,
    Lane,
    Phase,
    Reviewing,
    ReviewState,
    Running,
    Waiting,
)
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.outbox import Errand, Intent, Letter
from supervisor.foundation.card import META_MARK, Card
from supervisor.operations.card_state import CardFacts, card_state
from tests.support.jobs import DELIVERY, MARK, job_in

INTENT = Intent(Errand.DELIVER, "A-1", MARK, 1, "claude", "Worker", {})
DELIVERED, REVIEWING = Delivered(delivery=DELIVERY), Reviewing(delivery=DELIVERY)
ACCEPTED = Accepted(delivery=DELIVERY, by="owner")
LANDING = Landing(delivery=DELIVERY, landing_id="land", by="owner")


def wait(code, **fields):
    return Wait.of(WaitCode(code), "Because.", **fields)


def facts(status, state=None, mode="auto", **more):
    card = Card("A-1", "A-1", status=status, acceptance_mode=mode, meta={META_MARK: MARK})
    return CardFacts(card, state and job_in(state), now=100, **more)


def landing(code):
    return job_in(Waiting(Phase.LAND, wait=wait(code, until=104)), "land", lane=Lane.LANDING)


WARNED = facts("in_review", DELIVERED, "off")
WARNED = replace(WARNED, job=WARNED.job.with_warnings(CardWarning("x", "Look.", holds=True)))

# The facts, and then the group, the stage and the wait's code.
CASES = [
    (facts("todo"), "waiting", None, "queued"),
    (facts("todo", has_supervisor=False), "waiting", None, "no_supervisor"),
    (facts("todo", queue_wait=wait("slot")), "waiting", None, "slot"),
    (
        facts("todo", Failed("x"), queue_wait=wait("slot"), budget_wait=wait("card_budget")),
        "blocked",
        None,
        "card_budget",
    ),
    (facts("backlog"), "waiting", None, "backlog"),
    (facts("in_progress"), "waiting", None, "elsewhere"),
    (facts("in_progress", Running(Phase.WORK), has_run=True, has_begun=True), "unfinished", None, None),
    (facts("in_progress", Running(Phase.WORK), has_run=True, question="Which?"), "question", None, "question"),
    (facts("in_progress", Waiting(Phase.WORK, wait=wait("retry", until=130))), "waiting", None, "retry"),
    (facts("in_progress", DELIVERED, letters=[Letter(1, INTENT, None)]), "waiting", None, "result_unsent"),
    (facts("in_progress", DELIVERED, letters=[Letter(1, INTENT, "No.")]), "blocked", None, "result_refused"),
    (facts("awaiting", Asked("Which?")), "question", None, "question"),
    (facts("blocked", Failed("It failed.")), "blocked", None, "blocked"),
    (facts("in_review"), "review", None, None),
    (facts("in_review", REVIEWING), "waiting", "review pending", None),
    (facts("in_review", REVIEWING, "human"), "review", "review pending", None),
    (facts("in_review", REVIEWING, workflow=False), "review", "review pending", None),
    (facts("in_review", REVIEWING, queue_wait=wait("slot")), "waiting", "review pending", "slot"),
    (facts("in_review", REVIEWING, queue_wait=wait("paused")), "waiting", "review pending", "paused"),
    (facts("in_review", REVIEWING, queue_wait=wait("no_agent")), "review", "review pending", "no_agent"),
    (facts("in_review", REVIEWING, budget_wait=wait("card_budget")), "review", "review pending", "card_budget"),
    (facts("in_review", replace(DELIVERED, verdict=ReviewState.NO_VERDICT)), "review", "no verdict", None),
    (WARNED, "waiting", None, None),
    (replace(WARNED, hold_on_warnings=True), "review", None, "warning"),
    (facts("in_review", ACCEPTED, "human", has_supervisor=False), "waiting", "accepted", "no_supervisor"),
    (facts("in_review", replace(ACCEPTED, wait=wait("lands_after"))), "waiting", "accepted", "lands_after"),
    (facts("in_review", replace(ACCEPTED, wait=wait("branch_gone"))), "review", "accepted", "branch_gone"),
    (facts("in_review", LANDING, landing=landing("retry")), "waiting", "accepted", "retry"),
    (facts("in_review", LANDING, landing=landing("landing_refused")), "review", "accepted", "landing_refused"),
    (facts("in_review", LANDING, landing=job_in(Running(Phase.CHECK))), "waiting", "landing", None),
    (facts("done", Closed(delivery=DELIVERY)), "done", None, None),
    (facts("done", Closed(delivery=DELIVERY, reason="It could not be merged.")), "done", None, "not_merged"),
    (facts("canceled", Failed("x")), "cancelled", None, None),
]


@pytest.mark.parametrize(("given", "group", "stage", "code"), CASES)
def test_a_cards_group_stage_and_wait(given, group, stage, code):
    state = card_state(given)

    assert (state.group, state.stage, state.wait and state.wait.code) == (group, stage, code)
    assert state.needs_user == (group in ("question", "blocked", "review"))


@pytest.mark.parametrize(
    ("given", "sentence"),
    [
        (facts("blocked", Failed("It failed.\nboom")), "It failed.\nboom\nQueue it again with: meerkat retry A-1"),
        (facts("awaiting", Asked("Which?")), "It asks: Which?\nAnswer with: meerkat answer A-1 TEXT"),
        (
            facts("todo", queue_wait=wait("slot"), has_supervisor=False),
            "Because.\nNo supervisor is running. Start one with: meerkat run",
        ),
        (facts("in_review", REVIEWING, queue_wait=wait("slot")), "Its review has not started. Because."),
        (facts("in_review", LANDING, landing=landing("retry")), "It is accepted, and waits to land. Because."),
    ],
)
def test_the_sentence_has_the_reason_the_output_and_the_remedy(given, sentence):
    assert card_state(given).sentence == sentence


@pytest.mark.parametrize(
    ("code", "mode", "setting", "remedy"),
    [
        ("x", "auto", False, None),
        ("x", "auto", True, "meerkat accept A-1"),
        ("x", "human", True, None),
        ("target_moved", "human", True, "meerkat accept A-1"),
        ("own_secret", "human", False, "meerkat accept A-1 --anyway"),
        ("own_secret", "auto", True, "meerkat accept A-1 --anyway"),
    ],
)
def test_the_warning_that_a_card_waits_for_and_its_remedy(code, mode, setting, remedy):
    given = facts("in_review", DELIVERED, mode, hold_on_warnings=setting)
    job = given.job.with_warnings(CardWarning("x", "First.", holds=True), CardWarning(code, "Second.", holds=True))

    state = card_state(replace(given, job=job))

    assert (state.wait and state.wait.remedy_for("A-1")) == remedy
    if remedy:
        assert state.warning.code == code
        assert f"{state.warning.text} Decide with `{remedy}`" in state.sentence
