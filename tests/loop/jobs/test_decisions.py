"""What a job does after a run, and what a card keeps when it comes back."""

from dataclasses import replace

import pytest

from loopstate.ledger import Outcome, Run
from loopstate.lifecycle.record import CardWarning, Conversation, Recipe, Tries, Work
from loopstate.lifecycle.states import Delivered, Failed, Lane, Phase, Return, Returned, Running
from loopstate.lifecycle.transitions import advance
from supervisor.agents.events import Cause, Failure
from supervisor.loop.jobs import retries
from supervisor.loop.jobs.questions import is_question_file
from supervisor.loop.jobs.types import reviewer, worker
from supervisor.loop.runs.outcome import RunResult
from tests.support.jobs import DELIVERY, SHOP, WORKTREE, job_in, with_spec

NOW, BACKOFF = 100, 2


def result(outcome=Outcome.FAILED, cause=None, **fields):
    run = Run("r", "A-1", "shop", Lane.WORKER, Phase.WORK, "claude", "claude", 0, outcome=outcome, cause="failed")
    return RunResult(run, failure=cause and Failure(cause, "No."), **fields)


def outcome_of(decision):
    job = advance(decision.job, decision.event)
    return job.state.name(), job.wait and (job.wait.code, job.wait.until and job.wait.until - NOW), job.tries


@pytest.mark.parametrize(
    ("cause", "before", "expected"),
    [
        (Cause.OTHER, Tries(), ("waiting", ("retry", 2), Tries(attempts=1))),
        (Cause.OTHER, Tries(attempts=1), ("waiting", ("retry", 8), Tries(attempts=2))),
        (Cause.OTHER, Tries(attempts=2), ("failed", None, Tries(attempts=3))),
        (Cause.PROVIDER, Tries(attempts=2), ("waiting", ("retry", 2), Tries(attempts=2, outages=1))),
        (Cause.RATE_LIMIT, Tries(outages=5), ("failed", None, Tries(outages=6))),
        (Cause.USAGE_LIMIT, Tries(attempts=2), ("waiting", ("interrupted", None), Tries(attempts=2))),
        (Cause.UNKNOWN_CONVERSATION, Tries(), ("running", None, Tries())),
    ],
)
def test_only_an_agents_own_failure_uses_an_attempt(cause, before, expected):
    job = job_in(Running(Phase.WORK), tries=before, conversation=Conversation("talk"))

    assert outcome_of(retries.after_agent_failure(job, result(cause=cause), NOW, BACKOFF)) == expected


@pytest.mark.parametrize(
    ("ended", "losses", "expected"),
    [
        (result(Outcome.STOPPED), 0, ("waiting", ("interrupted", None), Tries())),
        (result(Outcome.STOPPED, met_full_disk=True), 0, ("waiting", ("disk_full", 2), Tries())),
        (result(Outcome.LOST), 2, ("waiting", ("retry", 4), Tries(interruptions=3))),
        (result(Outcome.LOST), 9, ("failed", None, Tries(interruptions=10))),
    ],
)
def test_an_interrupted_run_resumes_and_uses_no_attempt(ended, losses, expected):
    job = job_in(Running(Phase.WORK), tries=Tries(interruptions=losses))

    assert outcome_of(retries.after_interruption(job, ended, NOW, BACKOFF)) == expected


@pytest.mark.parametrize(
    ("script", "attempts", "state"), [(None, 1, "running"), (None, 2, "failed"), ("make", 0, "failed")]
)
def test_refused_work_goes_back_to_an_agent_that_has_attempts_left(script, attempts, state):
    job = job_in(Running(Phase.CHECK), script=script, tries=Tries(attempts=attempts), claimed_version=1)

    decision = worker.refuse_work(job, "It failed.", "boom")

    assert (outcome_of(decision)[0], decision.job.conversation.next_message) == (state, "It failed.\nboom")
    assert [intent.errand for intent in decision.intents] == ["comment", "block"] * (state == "failed")


@pytest.mark.parametrize(("tries", "state"), [(Tries(attempts=2), "running"), (Tries(verdict_requests=1), "failed")])
def test_a_reviewer_is_asked_once_more_however_often_it_has_crashed(tries, state):
    job = job_in(Running(Phase.WORK), lane=Lane.REVIEWER, tries=tries, work=Work("Looks fine."))

    assert outcome_of(reviewer.file_verdict(job))[0] == state


HOLDS = CardWarning("unchanged_rework", "Nothing has changed.", holds=True)


def comes_back(state, *, round, **changes):
    work = Work("Done.", is_done=True, warnings=(HOLDS, CardWarning("note", "Fine.")))
    before = job_in(
        state, worktree=WORKTREE, work=work, conversation=Conversation("talk", True), tries=Tries(2, rejections=2)
    )
    return worker.new_job("A-1", with_spec(job_in(state, round=round), **changes).spec, before)


@pytest.mark.parametrize(
    ("purpose", "is_done", "rejections"),
    [(Return.REWORK, False, 2), (Return.BLOCK, False, 0), (Return.RESTACK, True, 2)],
)
def test_only_rework_gives_the_agent_another_turn(purpose, is_done, rejections):
    job = comes_back(Returned(delivery=DELIVERY, why="No.", purpose=purpose), round=2)

    assert (job.work.is_done, job.tries, job.conversation.id) == (is_done, Tries(rejections=rejections), "talk")
    assert (job.work.returned_tip, job.work.warnings) == ((None, (HOLDS,)) if is_done else ("tip", ()))


def test_finished_work_is_only_checked_again_unless_the_card_has_changed():
    retitled = replace(job_in(Failed("x")).spec.card, title="Other")
    new_check = replace(SHOP, recipe=Recipe(verify=("make",)))

    assert comes_back(Delivered(delivery=DELIVERY), round=1).work.is_done
    assert not comes_back(Failed("x"), round=1, card=retitled).work.is_done
    assert comes_back(Failed("x"), round=1, checkout=new_check).conversation == Conversation(
        "talk", has_read_card=False
    )


def test_only_a_file_with_that_stem_is_a_question():
    names = ["question.md", "QUESTION.txt", "Questions", "questionnaire-notes.md", "question.md.bak", "notes.md"]

    assert list(filter(is_question_file, names)) == names[:3]
