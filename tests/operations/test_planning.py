"""``meerkat plan``: from a goal to cards."""

import json

import pytest

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.proposed_plan import read_plan
from tests.support.mock_model import MockModel
from tests.support.real_agents import install_real_agent
from tests.support.repositories import git

STACK = [
    {"id": "c", "title": "Third", "body": "RUN: cp two three", "after": ["b"]},
    {"id": "a", "title": "First", "body": "RUN: touch one", "criteria": ["It is there"], "priority": "high"},
    {"id": "b", "title": "Second", "body": "RUN: cp one two", "after": ["a"]},
]


def says(plan):
    return f"SAY: ```json {json.dumps(plan)} ```"


def test_a_real_agent_makes_three_stacked_cards_of_a_goal_and_they_land(meerkat, home, repo):
    with MockModel() as mock:
        mock.rewrite = lambda text: "SAY: VERDICT: approve" if "asks you to review" in text else text
        meerkat.env |= (variables := install_real_agent("claude", home, mock.url))
        meerkat.configure(AGENT_ENV=",".join(variables))
        plan = meerkat("plan", f"Count to three.\n{says(STACK)}", cwd=repo).stdout.strip()
        meerkat.run_until_idle()
        assert "1. Third (after 3)" in meerkat("show", plan).stdout
        assert meerkat.json("status")["counts"] == {"in_review": 1}

        assert "it has queued SHOP-0002, SHOP-0003, SHOP-0004" in meerkat("accept", plan).stdout
        meerkat.run_until_idle()

    cards = [each["identifier"] for each in meerkat.show(plan)["plan"]]
    assert [meerkat.show(card)["review"] for card in cards] == ["approved"] * 3
    assert git(repo, "ls-files").split() == ["README.md"]
    meerkat("accept", *cards)
    assert git(repo, "ls-files").split() == ["README.md", "one", "three", "two"]


def test_a_bad_plan_goes_back_a_rejected_one_is_revised_and_go_queues_it_unseen(meerkat, repo, stub):
    steps = [says([{"title": "Bad", "verify": "true"}]), f"2> {says([{'title': 'Old'}])}", f"3> {says(STACK[1:])}"]
    plan = meerkat("plan", "\n".join(["Count.", *steps]), cwd=repo).stdout.strip()
    meerkat.run_until_idle()
    assert "0.verify: Extra inputs" in stub.calls()[1]["prompt"]
    meerkat("reject", plan, "--why", "More.")
    meerkat.run_until_idle()
    assert [each["title"] for each in meerkat.show(plan)["plan"]] == ["First", "Second"]
    meerkat("cancel", plan)

    meerkat("plan", f"Again.\n{says(STACK[1:])}", "--go", cwd=repo)
    meerkat.run_until_idle()

    cards = {each["title"]: each["status"] for each in meerkat.json("status")["cards"] if "." not in each["title"]}
    assert {cards["First"], cards["Second"]} == {"in_review"}
    assert (meerkat.task("SHOP-0003")["priority"], git(repo, "ls-files")) == ("high", "README.md")


@pytest.mark.parametrize(
    "answer",
    [
        '[{"title": "A"}]',
        'Not this:\n```json\n[{"title": "B"}]\n```\nBut:\n```JSON\n{"cards": [{"title": " A "}]}\n```\nDone.',
        '```\n[{"id": 1, "title": "A", "body": "Write\n```json\nlike so"}]\n```',
    ],
)
def test_a_plan_is_found_in_the_answer(answer):
    assert [card.title for card in read_plan(answer)] == ["A"]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("First this, then that.", "no ```json block"),
        ("```json\n[{'title': 'A'}]\n```", "not JSON: Expecting property name"),
        ("[]", "has 0 cards"),
        (json.dumps([{"title": str(number)} for number in range(51)]), "has 51 cards"),
        ('[{"title": "A", "run": "rm -r ."}]', "0.run"),
        ('[{"title": "A", "project": "other"}]', "0.project"),
        ('[{"title": " "}]', "0.title"),
        ('[{"title": "A"}, {"title": "A"}]', "same id"),
        ('[{"title": "A", "after": ["SHOP-0001"]}]', "SHOP-0001, which is the id of no card"),
        ('[{"title": "A", "after": ["B"]}, {"title": "B", "after": ["A"]}]', "cycle: A after B after A"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_plan_says_what_is_wrong(answer, fault):
    with pytest.raises(MeerkatError, match=fault):
        read_plan(answer)
