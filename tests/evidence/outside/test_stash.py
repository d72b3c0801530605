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
