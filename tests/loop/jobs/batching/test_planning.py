from dataclasses import replace

import pytest

from loopstate.lifecycle.record import Recipe
from supervisor.loop.jobs.batching.planning import Candidate, plan_batch, shared_checkout
from tests.support.jobs import SHOP


def candidates(text):
    """``b<a`` is the card b, which lands after a. All have one tip, as cards do that commit nothing."""
    return [Candidate(name[0], "tip", frozenset(name[2:])) for name in text.split()]


@pytest.mark.parametrize(
    ("waiting", "suspects", "limit", "batch"),
    [
        ("a", "", 9, "a"),
        ("a b c", "", 9, "abc"),
        ("a b c", "", 2, "ab"),
        ("a b c", "", 1, "a"),
        ("a c<b b<a d", "", 9, "abcd"),
        ("a c<x b", "", 9, "ab"),
        ("a d<bc b c<x", "", 9, "ab"),
        ("a b<c c<b", "", 9, "a"),
        ("a b c d", "abcd", 9, "ab"),
        ("a b c", "abc", 9, "a"),
        ("a b", "ab", 9, "a"),
        ("a b c d e f", "abcdef", 2, "ab"),
        ("a n b c d", "abcd", 9, "ab"),
        ("n a b m", "ab", 9, "nm"),
        ("n a m<a", "a", 9, "n"),
    ],
)
def test_which_cards_land_together(waiting, suspects, limit, batch):
    keys = [each.key for each in candidates(" ".join(suspects))]

    assert "".join(each.card_id for each in plan_batch(candidates(waiting), keys, limit)) == batch


def checkout(*checks, sandbox=None):
    return replace(SHOP, recipe=Recipe(verify=checks), own_sandbox=sandbox)


def test_a_batch_runs_each_cards_checks_once_and_in_order():
    shared = shared_checkout([checkout("lint", "test"), checkout("own"), checkout("test", "lint")])

    assert shared.recipe.verify == ("lint", "test", "own")


@pytest.mark.parametrize(
    ("modes", "strictest"), [(["off", "off"], "off"), (["off", None], None), ([None, "on", "off"], "on")]
)
def test_no_cards_work_is_checked_in_a_weaker_sandbox_than_its_own(modes, strictest):
    assert shared_checkout([checkout(sandbox=mode) for mode in modes]).own_sandbox == strictest
