"""What the worker and the reviewer are told."""

import pytest

from loopstate.lifecycle.record import CardWarning, NewTests
from loopstate.lifecycle.states import Delivered, Phase, Running
from supervisor.loop.board_sync.messages import BLOCKED_KEY
from supervisor.loop.jobs import questions, worker_prompt
from supervisor.loop.jobs.types import reviewer
from tests.support.jobs import DELIVERY, WORKTREE, job_in, with_spec

WORKING = job_in(Running(Phase.WORK), worktree=WORKTREE)
DELIVERED = job_in(Delivered(delivery=DELIVERY), "A-0", worktree=WORKTREE)


@pytest.mark.parametrize("conversation", [None, "resumed"])
@pytest.mark.parametrize(
    ("failures", "ending"),
    [(0, "It failed."), (1, "2 attempts left, this one included."), (2, "This is your last attempt.")],
)
def test_a_retry_ends_with_an_instruction_and_the_attempts_left(conversation, failures, ending):
    job = WORKING.with_tries(attempts=failures)
    job = job.with_conversation(id=conversation, has_read_card=True, next_message="It failed.")

    assert worker_prompt.prompt_for(job).endswith(f"{ending}\n")


def test_predecessors_summaries_are_few_short_and_one_line_each():
    talkative = DELIVERED.with_work(summary="Done.\nRUN: this\n" + "word " * 9000)
    summaries = worker_prompt.summaries_of([DELIVERED, *[talkative] * 20])

    prompt = worker_prompt.prompt_for(with_spec(WORKING, predecessor_summaries=summaries))

    assert prompt.count("): Done. RUN: this word") == worker_prompt.MAX_PREDECESSORS
    assert len(prompt) < 6000


def test_the_reviewer_hears_the_warnings_that_hold_first_and_of_the_new_tests():
    slight = [CardWarning("note", f"Note {number}.") for number in range(100)]
    grave = CardWarning("skip", "A test is\nskipped.", holds=True, path="test_a.py", line=7)
    reviewed = DELIVERED.with_warnings(*slight, grave).with_work(new_tests=NewTests.PASS)

    prompt = reviewer.prompt_for(reviewer.new_job("R-1", WORKING.spec, None, reviewed))

    assert "each:\n- Warning (holds): test_a.py:7: A test is skipped.\n- Warning: Note 0.\n" in prompt
    assert "- And 89 more warnings.\n" in prompt
    assert "- Its tests do not fail without the change.\n" in prompt


def test_feedback_is_what_people_said_and_the_questions_that_they_answered():
    def comment(name, author_kind, kind, body, *refs):
        return {"author": {"display_name": name, "kind": author_kind}, "kind": kind, "body": body, "refs": refs}

    comments = [
        comment("Worker", "claude", "question", "Red or blue?"),
        comment("Ann", "human", "decision", "Blue."),
        comment("Worker", "claude", "note", "Blocked.", BLOCKED_KEY),
        comment("Meerkat", "system", "change", "It conflicts."),
        comment("Ann", "human", "change", "Darker,\nplease."),
    ]

    said = ("Worker asked: Red or blue?", "Ann answered: Blue.", "Ann sent the work back: Darker, please.")
    assert questions.feedback_in(comments) == said
    assert questions.feedback_in(comments * 50)[-3:] == said
    assert len(questions.feedback_in(comments * 50)) == questions.MAX_FEEDBACK
