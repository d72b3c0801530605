"""Every pair of state and event, against a second statement of the table."""

from dataclasses import MISSING, fields, replace

import pytest

from loopstate.lifecycle import transitions as events
from loopstate.lifecycle.states import STATES, Active, Phase, Return, ReviewState, Running, Waiting
from loopstate.lifecycle.transitions import Event, IllegalTransition, advance
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.store import open_store
from tests.support.jobs import DELIVERY, job_in

SAMPLES = {
    "step": Phase.SETUP,
    "wait": Wait.of(WaitCode.RETRY, "It failed.", until=5.0),
    "question": "Which?",
    "reason": "Because.",
    "delivery": DELIVERY,
    "verdict": ReviewState.APPROVED,
    "by": "owner",
    "landing_id": "land:A-1",
    "why": "No.",
    "onto": "main",
    "purpose": Return.REWORK,
    "accepted": None,
    "merged_in": "abc",
    "merged_into": "main",
}
EVENTS = {event.__name__: event for event in Event.__subclasses__()}
STEPS = [step for step in Phase if step != Phase.FINISHED]

OPEN = "Admitted>running CardEnded>closed Deferred WaitEnded"
MERGED = "PullRequestMerged>landed"
UNDECIDED = f"{OPEN} {MERGED} WorkAccepted>accepted WorkMerged>landed WorkReturned>returned"
# Event>target, or the event alone if the state stays. @ names the only steps at which it may happen.
LEGAL = {
    "new": "Admitted>running Queued>waiting",
    "running": "StepDone StepRepeated WorkRefused@commit,check ChecksChangedFiles@check Restarted Deferred>waiting "
    "QuestionAsked>asked@work GaveUp>failed Revoked>released Passed>succeeded "
    "WorkDelivered>delivered@check,cross_check PatchChanged>outdated@prepare "
    "MergedUnasked>unconfirmed@check,cross_check AnswerDelivered>delivered@work "
    "NoteArrived@work,commit,check,cross_check",
    "waiting": "TakenOver@inherit Resumed>running Restarted Revoked>released Deferred WaitEnded "
    "TakenByUser@work,commit,check,cross_check LandedInBatch>succeeded",
    "asked": f"{MERGED} Admitted>running",
    "failed": f"{MERGED} Admitted>running Queued>waiting",
    "outdated": "Admitted>running Queued>waiting",
    "released": f"{MERGED} Admitted>running Queued>waiting WorkDelivered>delivered WaitEnded",
    "succeeded": "Admitted>running Queued>waiting",
    "delivered": f"{UNDECIDED} ReviewAsked>reviewing ReviewEnded MergedUnasked>unconfirmed WorkProposed>proposed",
    "reviewing": f"{UNDECIDED} ReviewEnded>delivered MergedUnasked>unconfirmed",
    "unconfirmed": f"{UNDECIDED} WorkLeftTarget>delivered",
    "accepted": f"{UNDECIDED} AcceptanceWithdrawn>delivered LandingQueued>landing WorkProposed>proposed",
    "proposed": UNDECIDED,
    "landing": f"{OPEN} {MERGED} WorkAccepted LandingReleased>accepted WorkMerged>landed WorkReturned>returned",
    "landed": f"{OPEN} CleanedUp>closed RoundRenewed",
    "returned": f"{OPEN} {MERGED} WorkReturned CleanedUp>closed WorkAccepted>accepted",
    "closed": f"{MERGED} Admitted>running WorkAccepted>accepted WorkLeftTarget WorkMerged WorkReverted",
}


def sample(kind, **given):
    needed = {each.name for each in fields(kind) if each.default is MISSING or each.name == "wait"}
    return kind(**{name: SAMPLES[name] for name in needed} | given)


def every_state():
    for kind in STATES.values():
        yield from (sample(kind, step=step) for step in STEPS) if issubclass(kind, Active) else [sample(kind)]


def expected_target(state, event):
    for entry in LEGAL[state.name()].split():
        move, _, steps = entry.partition("@")
        name, _, target = move.partition(">")
        if name == event and (not steps or state.step in steps.split(",")):
            return target or state.name()
    return None


def test_every_pair_of_state_and_event_leads_where_it_should_or_is_refused():
    assert LEGAL.keys() == STATES.keys()
    reached = {}
    for state in every_state():
        for name, event in EVENTS.items():
            try:
                reached[state, name] = advance(job_in(state), sample(event)).state.name()
            except IllegalTransition:
                reached[state, name] = None

    assert reached == {pair: expected_target(*pair) for pair in reached}
    assert {name for (_, name), target in reached.items() if target} == EVENTS.keys()


def test_a_state_takes_its_data_from_the_event_and_then_from_the_old_state():
    job = job_in(Running(Phase.CHECK))
    for event in (
        events.WorkDelivered(DELIVERY),
        events.ReviewAsked(),
        events.ReviewEnded(ReviewState.APPROVED),
        events.WorkAccepted("owner"),
        events.Deferred(SAMPLES["wait"]),
        events.LandingQueued("land:A-1"),
    ):
        job = advance(job, event)
    assert job.wait is None

    closed = advance(advance(job, events.WorkMerged()), events.CleanedUp())

    assert (closed.delivery, closed.review, closed.accepted_by, closed.landing_id) == (
        DELIVERY,
        "approved",
        "owner",
        "land:A-1",
    )


def test_a_recheck_lasts_through_a_wait_and_ends_when_the_agent_works_again():
    job = advance(job_in(Running(Phase.CHECK)), events.ChecksChangedFiles())
    job = advance(advance(job, events.Deferred(SAMPLES["wait"])), events.Resumed())

    assert job.state == Running(Phase.COMMIT, is_recheck=True)
    assert advance(job, events.WorkRefused()).state == Running(Phase.WORK, is_recheck=False)


def test_a_job_in_any_state_reads_back_as_it_was_saved(state):
    with open_store(state) as store:
        for number, each in enumerate(every_state()):
            job = job_in(each, f"A-{number}").with_work(summary="猫 \udcff")  # half a surrogate pair, as in a path
            store.jobs.save(job)
            assert store.jobs.get(job.id) == job


@pytest.mark.parametrize("is_stored", [False, True])
def test_of_two_writers_that_read_the_same_job_only_the_first_is_saved(state, is_stored):
    with open_store(state) as store:
        job = job_in(Waiting(Phase.WORK))
        job = store.jobs.save(job) if is_stored else job
        first = store.jobs.save(advance(job, events.Resumed()))

        assert store.jobs.save(advance(job, events.Revoked("Gone."))) is None
        assert store.jobs.get(job.id) == first
        assert store.jobs.save(replace(first, first_port=1))
