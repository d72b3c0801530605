"""The next action for a delivered card, by its state and what is observed."""

from dataclasses import replace

import pytest

from loopstate.lifecycle import transitions as events
from loopstate.lifecycle.record import CardWarning, Subject, Tries
from loopstate.lifecycle.states import (
    STATES,
    Accepted,
    Delivered,
    Ending,
    Failed,
    Landed,
    Landing,
    Lane,
    Open,
    Outdated,
    Phase,
    Proposed,
    Released,
    Return,
    Returned,
    Reviewing,
    ReviewState,
    Running,
    Succeeded,
    Unconfirmed,
)
from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.card import META_MARK, Card
from supervisor.loop.acceptance import decide
from supervisor.loop.acceptance.decide import next_action
from supervisor.loop.acceptance.observed import Merge, Observed, Review
from supervisor.loop.host.branches import BranchFault
from tests.support.jobs import DELIVERY, MARK, WORKTREE, job_in, loop_settings, with_spec

DELIVERED, REVIEWING = Delivered(delivery=DELIVERY), Reviewing(delivery=DELIVERY)
APPROVED = Delivered(delivery=DELIVERY, verdict=ReviewState.APPROVED)
BY_MODE, BY_HUMAN = (Accepted(delivery=DELIVERY, by=by, verdict=ReviewState.APPROVED) for by in (None, "owner"))
LANDING = Landing(delivery=DELIVERY, landing_id="land", by="owner")
LANDED = Landed(delivery=DELIVERY)
RETURNED = Returned(delivery=DELIVERY, why="No.", purpose=Return.REWORK, landing_id="land")
UNCONFIRMED, MERGE = Unconfirmed(delivery=DELIVERY), Merge("main", DELIVERY)
SCRIPT = {"script": "make"}
BEFORE = Card("B-1", "B-1", status="in_review")


def review(status, conclusion=""):
    return [Review(Card("R-1", status=status, type="review", review_round=1), conclusion)]


def landing(state):
    return with_spec(job_in(state, "land", lane=Lane.LANDING), subjects=(Subject("A-1", "base", "tip"),))


def seen(state, mode="auto", status="in_review", *, job=None, round=1, **observed):
    card = Card("A-1", "A-1", status=status, acceptance_mode=mode, round=round, meta={META_MARK: MARK})
    return Observed(job_in(state, worktree=WORKTREE, **job or {}), card, **observed)


YES, NO = review("done", "VERDICT: APPROVE"), review("done", "VERDICT: REJECT\nNo tests.")
WARNED = seen(APPROVED, reviews=YES)
WARNED = replace(WARNED, job=WARNED.job.with_warnings(CardWarning("x", "Look.", holds=True)))

CASES = {
    "a delivery gets a review": (seen(DELIVERED), decide.AskForReview),
    "the review is under way": (seen(DELIVERED, reviews=review("todo")), events.ReviewAsked),
    "and is waited for": (seen(REVIEWING, reviews=review("in_progress")), None),
    "a given verdict closes its review": (
        seen(REVIEWING, reviews=review("in_review", "VERDICT: APPROVE")),
        decide.Move,
    ),
    "an approval is noted": (seen(REVIEWING, reviews=YES), events.ReviewEnded(ReviewState.APPROVED)),
    "so is none": (seen(REVIEWING, reviews=review("blocked")), events.ReviewEnded(ReviewState.NO_VERDICT)),
    "an approval that takes itself back is none": (
        seen(REVIEWING, reviews=review("done", "VERDICT: APPROVE\nOn second thoughts:\nVERDICT: REJECT")),
        events.ReviewEnded(ReviewState.NO_VERDICT),
    ),
    "auto accepts an approval": (seen(APPROVED, reviews=YES), events.WorkAccepted(None)),
    "human does not": (seen(APPROVED, "human", reviews=YES), None),
    "nor does a warning that holds": (WARNED, None),
    "off needs no review": (seen(DELIVERED, "off"), events.WorkAccepted(None)),
    "nor does a script": (seen(DELIVERED, job={"script": "make"}), events.WorkAccepted(None)),
    "a mode that changes takes its acceptance back": (seen(BY_MODE, "human", reviews=YES), events.AcceptanceWithdrawn),
    "a rejection is reworked": (seen(REVIEWING, reviews=NO), decide.Rework("The review rejected it:\nNo tests.")),
    "but not for ever": (seen(REVIEWING, reviews=NO, job={"tries": Tries(rejections=9)}), events.WorkReturned),
    "a human overrules a rejection": (seen(BY_HUMAN, reviews=NO), decide.QueueLanding),
    "and cuts a review short": (seen(BY_HUMAN, reviews=review("todo")), decide.Move),
    "a predecessor goes first": (seen(BY_HUMAN, unlanded_predecessors=[BEFORE]), events.Deferred),
    "a lost branch waits": (seen(BY_HUMAN, branch_fault=BranchFault.GONE), events.Deferred),
    "and so does a rewritten one": (seen(BY_MODE, reviews=YES, branch_fault=BranchFault.REWRITTEN), events.Deferred),
    "a reworked predecessor undoes an acceptance": (seen(BY_HUMAN, has_outdated_work=True), events.WorkReturned),
    "a squashed one does not": (seen(BY_HUMAN, was_squashed=True), decide.QueueLanding),
    "a landing is waited for": (seen(LANDING, landing=landing(Running(Phase.CHECK))), None),
    "a rejection stops it": (seen(RETURNED, landing=landing(Running(Phase.CHECK))), decide.StopLanding("land")),
    "so does a cancel": (seen(LANDING, status="canceled", landing=landing(Running(Phase.CHECK))), decide.StopLanding),
    "and a mode that no longer accepts": (
        seen(replace(LANDING, by=None), "human", landing=landing(Running(Phase.CHECK))),
        decide.StopLanding,
    ),
    "a released landing is queued again": (seen(LANDING, landing=landing(Released("x"))), events.LandingReleased),
    "a failed one goes back": (seen(LANDING, landing=landing(Failed("Conflict."))), decide.Rework("Conflict.")),
    "a passed one has landed": (seen(LANDING, landing=landing(Succeeded())), events.WorkMerged),
    "so has a merge by hand": (seen(DELIVERED, "human", merge=MERGE), events.WorkMerged("main")),
    "also during the review": (seen(REVIEWING, merge=MERGE), events.WorkMerged("main")),
    "but not the reviewer's": (seen(REVIEWING, merge=MERGE, may_be_a_runs_merge=True), decide.DoubtMerge("main")),
    "no mode closes a card in doubt": (seen(UNCONFIRMED, "off", merge=MERGE), None),
    "the doubt ends with the merge": (seen(UNCONFIRMED), events.WorkLeftTarget),
    "but not with a repository that cannot be read": (seen(UNCONFIRMED, is_compared=False), None),
    "a changed patch is brought up to date": (
        seen(LANDING, landing=landing(Outdated("Other.", "main"))),
        events.WorkReturned("Other.", Return.RESTACK, "main"),
    ),
    "a script that conflicts runs again": (
        seen(LANDING, job=SCRIPT, landing=landing(Failed("Conflict.", Phase.PREPARE))),
        decide.Rework,
    ),
    "one that fails a check is blocked": (
        seen(LANDING, job=SCRIPT, landing=landing(Failed("No.", Phase.CHECK))),
        events.WorkReturned("No.", Return.BLOCK),
    ),
    "a blocked card that is accepted comes back": (seen(BY_HUMAN, status="blocked"), decide.ReportAgain),
    "one that was blocked since does not": (seen(BY_HUMAN, status="blocked", round=2), events.Deferred),
    "unless it has landed": (seen(LANDED, status="blocked", round=2), events.RoundRenewed),
    "the board wants an approval": (seen(LANDED), decide.FileApproval),
    "and then closes the card": (seen(LANDED, reviews=YES), decide.MarkDone),
    "whose worktree then goes": (seen(LANDED, status="done"), decide.CleanUp),
    "done by hand is an acceptance": (seen(DELIVERED, "human", "done"), events.WorkAccepted(None)),
    "done and unmergeable says so": (seen(LANDING, status="done", landing=landing(Failed("x"))), events.CardEnded),
    "a returned card is moved": (seen(RETURNED), decide.SendBack("No.", Return.REWORK)),
    "all the way": (seen(RETURNED, status="in_progress", round=2), decide.Move),
    "a cancelled card is closed": (seen(REVIEWING, status="canceled"), events.CardEnded(None, Ending.CANCELLED)),
    "a wait whose cause has gone ends": (
        seen(replace(APPROVED, wait=Wait("Old.")), "human", reviews=YES),
        events.WaitEnded,
    ),
}


@pytest.mark.parametrize(("observed", "expected"), CASES.values(), ids=CASES)
def test_the_next_action(observed, expected):
    action = next_action(observed, loop_settings(HOLD_ON_WARNINGS="yes"))

    assert (type(action) if isinstance(expected, type) else action) == expected


def test_a_warning_holds_nothing_unless_the_user_has_asked_for_that():
    assert next_action(WARNED, loop_settings()) == events.WorkAccepted(None)


def test_a_wait_is_written_once():
    observed = seen(BY_HUMAN, unlanded_predecessors=[BEFORE])
    deferred = next_action(observed, loop_settings())

    assert deferred.wait.code == WaitCode.LANDS_AFTER
    assert next_action(replace(observed, job=events.advance(observed.job, deferred)), loop_settings()) is None


@pytest.mark.parametrize("workflow", ["yes", "no"])
def test_whatever_is_observed_every_event_is_one_that_the_state_can_take(workflow):
    states = [DELIVERED, REVIEWING, APPROVED, UNCONFIRMED, BY_MODE, BY_HUMAN, LANDING, LANDED, RETURNED]
    states += [Proposed(delivery=DELIVERY, by=by) for by in (None, "owner")]
    assert {type(state) for state in states} == {kind for kind in STATES.values() if issubclass(kind, Open)}
    effects = {
        decide.QueueLanding: events.LandingQueued,
        decide.CleanUp: events.CleanedUp,
        decide.DoubtMerge: events.MergedUnasked,
        decide.Rework: events.WorkReturned,
    }
    for observed, _ in CASES.values():
        for state in states:
            job = replace(observed.job, state=state)
            action = next_action(replace(observed, job=job), loop_settings(WORKFLOW=workflow))
            if event := type(action) if isinstance(action, events.Event) else effects.get(type(action)):
                assert events.allows(job, event), (state, action)
