import pytest

from supervisor.loop.acceptance.comparisons import Comparison, may_differ
from tests.support.jobs import DELIVERY

KNOWN = Comparison("main", DELIVERY, is_merged=False, was_squashed=False, paths=frozenset({"own"}))


@pytest.mark.parametrize(
    ("known", "tip", "touched", "is_stacked", "differs"),
    [
        pytest.param(KNOWN, "tip", set(), True, False, id="only our own landings"),
        pytest.param(KNOWN, "tip", {"other"}, False, False, id="a commit elsewhere"),
        pytest.param(KNOWN, "tip", {"other", "own"}, False, True, id="a commit to its files"),
        pytest.param(KNOWN, "tip", {"other"}, True, True, id="its predecessor may be squashed"),
        pytest.param(KNOWN._replace(paths=None), "tip", {"other"}, False, True, id="too many files to know"),
        pytest.param(KNOWN, "tip", None, False, True, id="the merge branch was rewritten"),
        pytest.param(KNOWN, "newer", set(), False, True, id="its branch has moved"),
        pytest.param(KNOWN, None, set(), False, True, id="its branch is gone"),
        pytest.param(KNOWN._replace(is_merged=True), "tip", set(), False, True, id="it was found merged"),
    ],
)
def test_which_moves_of_the_merge_branch_concern_a_card(known, tip, touched, is_stacked, differs):
    assert may_differ(known, tip, touched, is_stacked=is_stacked) == differs
