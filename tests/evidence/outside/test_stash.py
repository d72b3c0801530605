from pathlib import Path

import pytest

from supervisor.evidence.outside import stash
from supervisor.evidence.outside.stash import Stashed

USERS, CARDS, OTHERS = (Stashed(name, "Ann", f"WIP on {name}: x") for name in ("main", "lane/A-1", "lane/A-2"))


@pytest.mark.parametrize(
    ("before", "after", "holds"),
    [
        ([], [USERS], []),
        ([], [OTHERS], []),
        ([OTHERS], [], []),
        ([USERS], [], [False]),
        ([USERS], [CARDS, USERS], [True]),
        ([], [USERS._replace(committer="Meerkat run-1")], [True]),
    ],
)
def test_only_a_lost_entry_and_the_runs_own_are_named(before, after, holds):
    assert [each.holds for each in stash.changed(Path("/shop"), before, after, "run-1", "lane/A-1")] == holds


@pytest.mark.parametrize(
    ("old", "new", "start", "now", "is_shown"),
    [
        ("a\n", "a\nb\n", "z\na\n", "z\na\nb\nc\n", True),
        ("a\n", "a\nb\n", "a\nb\n", "a\nb\nc\n", False),
        ("a\n", "b\n", "a\n", "c\n", False),
        ("a\n", "a\nb\nc\nd\n", "a\n", "a\nb\n", False),
        ("a\nb\n", "a\n", "a\nb\n", "a\n", True),
        ("a\n", None, "a\n", None, True),
        (None, "", None, "", True),
        ("a\n", "a\n", "a\n", "a\n", False),
    ],
)
def test_an_edit_shows_if_most_of_it_is_new_in_the_file(old, new, start, now, is_shown):
    assert stash.shows_edit(old, new, start, now) == is_shown
