import json

import pytest

from supervisor.foundation.transport.actor import Actor
from tests.support.waiting import eventually

ASKS = 'RUN: for brief in .meerkat/*/; do echo "Red or blue?" > $brief/question.md; done\n2> RUN: touch painted'


@pytest.mark.parametrize("by", ["command", "comment"])
def test_a_question_frees_the_slot_and_its_answer_resumes_the_conversation(meerkat, stub, repo, tmp_path, by):
    meerkat.configure(MAX_CONCURRENCY=1, NOTIFY=f"cat >> {tmp_path}/alerts")
    card, other = meerkat.add(repo, "Paint", "--body", ASKS), meerkat.add(repo, "Other", "--body", "RUN: touch x")
    meerkat.start()
    meerkat.reaches(other, "in_review")
    assert meerkat.status_of(card) == "awaiting"
    assert "It asks: Red or blue?" in meerkat("status").stdout

    if by == "command":
        meerkat("answer", card, "Blue,", "please.")
    else:
        meerkat.api("POST", f"/tasks/{card}/comments", {"body": "Blue, please.", "kind": "note"}, Actor("human", "me"))

    meerkat.reaches(card, "in_review")
    first, _, second = stub.calls()
    assert first["conversation"] == second["conversation"]
    assert "Blue, please." in second["prompt"]
    eventually((tmp_path / "alerts").exists)
    alerts = map(json.loads, (tmp_path / "alerts").read_text().splitlines())
    assert sum("Red or blue?" in json.dumps(alert) for alert in alerts) == 1


def test_a_cancelled_predecessor_is_named(meerkat, stub, repo):
    first = meerkat.add(repo)
    second = meerkat.add(repo, "Next", "--after", first)
    meerkat("cancel", first)

    meerkat.run_until_idle()

    assert meerkat.status_of(second) == "todo"
    assert f"{first}" in meerkat.show(second)["waiting"]
    assert "cancel" in meerkat.show(second)["waiting"]


def test_only_a_file_named_question_or_questions_is_a_question(meerkat, stub, repo):
    expected = {
        "QUESTION.txt": "awaiting",
        "questions.md": "awaiting",
        "questionnaire-notes.md": "in_review",
        "question-ideas.md": "in_review",
    }
    writes = "RUN: touch painted; cd .meerkat/*/ && echo Red or blue? > "
    cards = {name: meerkat.add(repo, "Paint", "--body", writes + name) for name in expected}

    meerkat.run_until_idle()

    assert {name: meerkat.status_of(card) for name, card in cards.items()} == expected
