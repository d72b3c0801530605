"""What deserves a close look, and what would collide."""

import pytest

from supervisor.operations.triage import triaged
from tests.support.repositories import commit_files, git

CLEAN = {
    "warnings": [],
    "checked": True,
    "review": "approved",
    "rival": None,
    "diff": {"files": 1, "added": 400, "removed": 0},
}


@pytest.mark.parametrize(
    ("facts", "doubts"),
    [
        ({}, []),
        ({"review": None, "is_script": True}, []),
        ({"review": "pending"}, ["no verdict"]),
        ({"checked": False, "warnings": [{}]}, ["warnings", "unchecked"]),
        ({"diff": {"files": 1, "added": 400, "removed": 1}}, ["large"]),
        ({"collisions": {"target": ["a"]}}, ["conflicts"]),
        ({"diff": None}, ["no diff to measure"]),
    ],
)
def test_why_to_look_closely(facts, doubts):
    assert triaged([{"identifier": "A"} | CLEAN | facts], {})[0]["close_look"] == doubts


def test_the_doubtful_come_first_and_a_stack_in_its_order():
    facts = {"C": {"builds_on": ["B"]}, "B": {"builds_on": ["A"]}, "E": {"checked": False}, "F": {"builds_on": ["E"]}}

    rows = triaged([{"identifier": name} | CLEAN for name in "CDAFBE"], facts)

    assert [f"{row['identifier']}{row['depth']}" for row in rows] == ["E0", "F1", "D0", "A0", "B1", "C2"]


def test_the_report_names_collisions_and_finding_them_writes_nothing(meerkat, repo):
    commit_files(repo, {"long": "".join(f"{number}\n" for number in range(50))})
    scripts = (
        "echo a > one",
        "echo b > one",
        "echo a > two",
        "echo end >> long",
        "(echo top; cat long) > x; mv x long",
    )
    cards = [meerkat.add(repo, "Write", "--run", script, "--verify", "true") for script in scripts]
    meerkat.run_until_idle()
    commit_files(repo, {"two": "mine"})
    objects = git(repo, "count-objects")

    found = {each["identifier"]: each["collisions"] for each in meerkat.json("report")["cards"]}

    assert [(found[card]["target"], found[card]["cards"]) for card in cards] == [
        *[([], [cards[1]]), ([], [cards[0]]), (["two"], []), ([], []), ([], [])]
    ]
    assert all(
        words in meerkat("report").stdout.lower() for words in ("look closely (3)", "clean (2)", "conflicts in two")
    )
    assert git(repo, "count-objects") == objects


def test_cards_with_no_commit_build_on_their_predecessor_alone(meerkat, repo):
    first = meerkat.add(repo, "Write", "--run", "touch one")
    for _ in range(2):
        meerkat.add(repo, "Nothing", "--run", "true", "--after", first)

    meerkat.run_until_idle()

    assert [each["builds_on"] for each in meerkat.json("report")["cards"]] == [[], [first], [first]]
