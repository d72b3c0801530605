"""The promises hold through any faults, and the machine notices when a guard of theirs is gone.

For a longer search, with fresh randomness: MEERKAT_TEST_HISTORIES=2000 pytest --timeout=0 tests/loop/simulation -k hold
"""

import itertools
import os
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import RULE_MARKER, run_state_machine_as_test

from loopstate.ledger import Ledger
from supervisor.board.rules.claims import STALE_SECONDS
from supervisor.foundation.transport.client import BoardClient
from supervisor.loop.board_sync import outbox, ownership
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.jobs import claim
from supervisor.loop.runs import outcome, runner
from supervisor.loop.scheduling import board_pass
from tests.loop.simulation.machine import Machine
from tests.loop.simulation.promises import BrokenPromise
from tests.loop.simulation.world import Blueprint, World
from tests.support.sweeps import STRIDE

LONGER_SEARCH = int(os.environ.get("MEERKAT_TEST_HISTORIES", 0))
RULES = {name for name, member in vars(Machine).items() if hasattr(member, RULE_MARKER)}


def explore(folder, *, only=RULES, is_seeded=True, **options):
    blueprint = Blueprint(folder)
    narrowed = type("Machine", (Machine,), dict.fromkeys(RULES - only))

    def machine():
        return narrowed(blueprint)

    limits = settings(
        stateful_step_count=25,
        deadline=None,
        database=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        **options,
    )
    run_state_machine_as_test(seed(0)(machine) if is_seeded else machine, settings=limits)


def test_the_promises_hold_whatever_dies(tmp_path):
    phases = [Phase.generate, Phase.shrink]
    explore(tmp_path, is_seeded=not LONGER_SEARCH, max_examples=LONGER_SEARCH or 50 // STRIDE, phases=phases)


@pytest.mark.parametrize("is_script", [False, True], ids=["delivered", "blocked"])
def test_a_card_outlasts_a_crash_at_each_of_its_effects(is_script, tmp_path):
    blueprint = Blueprint(tmp_path)
    for effects in itertools.count(0, STRIDE):
        with closing(World(blueprint)) as world:
            world.add_card(is_script=is_script, has_check=True)
            host = world.hosts[0]
            host.effects_left = effects
            while host.is_up and world.promises.loose_ends(world.hosts):
                host.work()
                for process in world.keepers.kept():
                    process.finish(well=not is_script)
            if host.is_up:
                break
            world.settle()
    assert effects > 30


def test_a_claim_that_went_stale_before_its_answer_came_is_not_taken_over_in_mid_run(tmp_path):
    with closing(World(Blueprint(tmp_path))) as world:
        north, south = world.hosts
        world.add_card(is_script=False, has_check=False)
        north.wire.answers_to_lose.add("claim")
        north.work()
        north.crash()
        world.pass_moment(STALE_SECONDS + 1)

        north.start()
        north.work()
        south.work()

        world.settle()


def ignore_the_mark(patch):
    def why_not_ours(card, terms):
        return ownership.why_not_ours(card, replace(terms, mark=card.mark))

    for module in (claim, outbox, board_pass):
        patch.setattr(module, "why_not_ours", why_not_ours)


def deliver_without_reading_back(patch):
    patch.setattr(outbox, "is_still_wanted", lambda _intent, _card: True)


def take_no_lock(patch):
    patch.setattr(runner, "take_inheritable", lambda _path: os.open(os.devnull, os.O_RDONLY))


def comment_without_a_key(patch):
    comment = BoardClient.comment
    patch.setattr(BoardClient, "comment", lambda *arguments, refs, **options: comment(*arguments, **options))


def trust_only_the_keeper(patch):
    def classify(run, exit, reading, *rest):
        return outcome.classify(run, exit, reading if exit else None, *rest)

    patch.setattr(runner, "classify", classify)


def forget_how_far_the_ledger_has_read(patch):
    update = Ledger.update
    patch.setattr(Ledger, "update", lambda ledger, run: update(ledger, replace(run, read_offset=0)))


def run_on_when_cut_off(patch):
    patch.setattr(BoardConnection, "is_cut_off", False)


# Each with the complaint that we expect, and the rules to search among. All of them would take minutes.
GUARDS = {
    ignore_the_mark: ("without a claim|two live runs|had lost the card", {"work", "step_job"}),
    deliver_without_reading_back: ("has not sent|had lost the card", {"finish_every_run", "cancel_move_back_or_retry"}),
    take_no_lock: ("two live runs", {"work", "kill_keeper"}),
    comment_without_a_key: ("a comment was repeated", {"work", "finish_every_run", "lose_answers"}),
    trust_only_the_keeper: ("finished work was run again", {"work", "kill_keeper"}),
    forget_how_far_the_ledger_has_read: ("the ledger of", {"work", "finish_run", "restart"}),
    run_on_when_cut_off: ("two live runs", {"work", "begin_or_end_outage"}),
}


@pytest.mark.parametrize("break_guard", GUARDS, ids=lambda function: function.__name__)
def test_a_broken_guard_is_found(break_guard, tmp_path, monkeypatch):
    complaint, rules = GUARDS[break_guard]
    break_guard(monkeypatch)
    with pytest.raises(BrokenPromise, match=complaint):
        explore(tmp_path, only=rules, max_examples=300, phases=[Phase.generate])
