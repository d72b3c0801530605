from pathlib import Path

import pytest

from supervisor.evidence.outside import refs
from supervisor.evidence.outside.refs import Entry, Move, Mover

MAIN = "refs/heads/main"
USER, RUN, OTHER_RUN = "Ann ann@example.com", "Meerkat run-1 run-1@meerkat.invalid", "Meerkat run-2@meerkat.invalid"


@pytest.mark.parametrize(
    ("steps", "is_current", "expected"),
    [
        ([(USER, "commit: x"), (USER, "commit (amend): x"), (USER, "rebase (finish): x")], False, []),
        ([(USER, "reset: moving to HEAD^")], True, []),
        ([(OTHER_RUN, "reset: moving to HEAD^")], False, []),
        ([(USER, "reset: moving to HEAD^")], False, [("0", "1", Mover.UNKNOWN, True)]),
        ([(USER, "")], True, [("0", "1", Mover.UNKNOWN, True)]),
        ([(USER, "commit: x"), (RUN, "commit: x"), (RUN, "commit: y")], True, [("1", "3", Mover.THIS_RUN, True)]),
        ([(RUN, "commit: x"), (USER, "commit: y")], True, [("0", "1", Mover.THIS_RUN, False)]),
    ],
)
def test_a_branchs_way_is_split_by_who_moved_it(steps, is_current, expected):
    reflog = [Entry("0", RUN, "commit: earlier"), *(Entry(str(n), *step) for n, step in enumerate(steps, 1))][::-1]

    found = refs.moves(MAIN, "0", str(len(steps)), reflog, "run-1", is_current=is_current)

    assert found == [Move(MAIN, *each) for each in expected]


def test_with_no_reflog_the_mover_is_unknown():
    assert refs.moves(MAIN, "0", "1", [], "run-1", is_current=True) == [Move(MAIN, "0", "1", Mover.UNKNOWN)]


@pytest.mark.parametrize(
    ("mover", "lost", "is_target", "expected"),
    [
        (Mover.UNKNOWN, [], True, None),
        (Mover.UNKNOWN, ["x"], True, ("refs_changed", False)),
        (Mover.THIS_RUN, [], False, ("refs_changed", True)),
        (Mover.THIS_RUN, [], True, ("target_moved", True)),
    ],
)
def test_only_the_runs_own_move_holds(mover, lost, is_target, expected):
    move = Move(MAIN, "0", "1", mover, gained=["y"], lost=lost)

    found = refs.moved(Path("/shop"), move, is_current=True, is_target=is_target)

    assert (found and (found.code, found.holds)) == expected
