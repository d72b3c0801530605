"""Only what was checked and accepted lands, whatever the user and the agents do, and whatever dies.

For a longer search: MEERKAT_TEST_HISTORIES=200 pytest tests/loop/simulation/landing -k any_history
"""

import itertools
import os
from contextlib import closing

import pytest

from supervisor.foundation.vocabulary import Status
from tests.loop.simulation.landing.repository import USER
from tests.loop.simulation.landing.search import History
from tests.loop.simulation.landing.world import LandingBlueprint, LandingWorld
from tests.support.sweeps import IS_WHOLE

HISTORIES = int(os.environ.get("MEERKAT_TEST_HISTORIES", 2))
SHARES = 41  # of the sweep, which as one test would take minutes


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_the_promises_hold_in_any_history(seed, world):
    History(world, seed).play()


def crash_after_delivery(world, card, effects):
    world.go_on_until(lambda: any(process.is_check for process in world.keepers.kept()))
    world.crash_after(effects)
    world.go_on_until(lambda: not world.host.is_up or not world.repository.worktree(card).exists())


@pytest.mark.parametrize("first", range(SHARES if IS_WHOLE else 1))
def test_a_card_lands_once_after_a_crash_at_each_effect_from_its_delivery_on(first, tmp_path):
    blueprint = LandingBlueprint(tmp_path)
    for effects in itertools.count(first, SHARES):
        with closing(LandingWorld(blueprint)) as world:
            card = world.add_card("auto")
            crash_after_delivery(world, card, effects)
            if world.host.is_up:
                break
            world.rest()
            assert world.board.card(card).status == Status.DONE
            assert [line.owner for line in world.repository.lines(world.repository.main)].count(card) == 1
    assert effects > 100


# A sample, since a crash at every effect would take over 20 minutes.
@pytest.mark.parametrize("effects", range(0, 160, 20) if IS_WHOLE else [60])
def test_only_the_culprit_goes_back_after_a_crash_in_a_halving(effects, world):
    *others, world.culprit, last = world.begin_batch(4)
    world.crash_after(effects)
    world.go_on_until(lambda: not world.host.is_up)
    world.rest()
    owners = [line.owner for line in world.repository.lines(world.repository.main) if line.owner != USER]
    assert sorted(owners) == [*others, last]
    assert [card for card in world.cards if world.board.card(card).round > 1] == [world.culprit]
    assert world.promises.largest_batch == 2


def test_a_card_that_has_merged_its_reworked_predecessor_lands_in_one_batch_with_it(world):
    first = world.add_card("human")
    cards = [first, second := world.add_card("human", first)]
    world.rest()
    world.user.reject(first)
    world.rest()
    assert world.board.card(second).round == 2

    for card in cards:
        world.user.accept(card)
    world.rest()

    assert [world.board.card(card).status for card in cards] == [Status.DONE] * 2
    assert world.promises.largest_batch == 2
