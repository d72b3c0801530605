"""Each guard has a short history that keeps the promises with the guard, and breaks one without it."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from loopstate.lifecycle.record import landing_id
from loopstate.lifecycle.table import JobTable
from supervisor.foundation.vocabulary import Status
from supervisor.loop.acceptance.observed import Observed
from supervisor.loop.board_sync.verdicts import Verdict
from supervisor.loop.jobs import target_watch
from supervisor.loop.jobs.landing_methods import Merge
from supervisor.loop.jobs.types import landing, reviewer
from supervisor.operations import deciding, steering
from supervisor.workspace.merging import landing as merging
from tests.loop.simulation.landing.repository import git
from tests.loop.simulation.landing.world import UNCLEAR
from tests.loop.simulation.promises import BrokenPromise
from tests.loop.simulation.scheduling import UNTIL_IDLE


def in_review(world):
    card = world.add_card("human")
    world.go_on_until(lambda: world.board.card(card).status == Status.IN_REVIEW)
    return card


def at_the_landings_check(world):
    """Return the card, and its landing, which has yet to hear that the check has passed."""
    card = world.add_card("off")
    world.go_on_until(world.landing_check)
    world.finish(world.landing_check())
    return card, *world.host.jobs()


def at_a_batchs_check(world):
    """The same, for a card that has joined the landing of another."""
    _, card = world.begin_batch(2)
    world.finish(check := world.landing_check())
    return card, landing_id(world.board.card(check.card).id)


def step_until(world, task, is_there):
    for _ in range(UNTIL_IDLE):
        if is_there():
            return
        world.host.move(task, 1)
    raise AssertionError("the history never got there")


def commit_after_accepting(world):
    card = in_review(world)
    world.user.accept(card)
    world.user.commit_on_branch(card)


def commit_after_looking(world):
    card = in_review(world)
    world.user.look(card)
    world.user.commit_on_branch(card)
    world.user.accept_what_was_seen(card)


def amend_the_start_away(world):
    card = in_review(world)
    world.user.amend_main()
    world.user.accept(card)


def amend_the_start_to_rename_the_file(world):
    card = in_review(world)
    git(world.repository.root, "mv", card, "renamed")
    git(world.repository.root, "commit", "--amend", "--no-edit")
    world.user.accept(card)


def quote_an_approval(world):
    world.add_card("auto")
    world.rest(says=UNCLEAR[1])


def merge_as_the_worker(world):
    card = world.add_card("human")
    world.go_on_until(lambda: world.board.card(card).status == Status.IN_REVIEW, merges=True)


def merge_as_the_reviewer(world):
    in_review(world)
    world.go_on_until(world.keepers.kept)
    world.go_on(merges=True)


def merge_as_a_stacked_card(world):
    later = world.add_card("human", world.add_card("human"))
    world.go_on_until(lambda: later in [process.card for process in world.keepers.kept()])
    (worker,) = (process for process in world.keepers.kept() if process.card == later)
    world.finish(worker, merges=True)


def cancel_after_the_check(world, begin=at_the_landings_check):
    card, job = begin(world)
    world.user.cancel(card)
    world.host.move(job)


def reject_after_the_last_look(world, begin=at_the_landings_check):
    card, job = begin(world)
    step_until(world, job, lambda: "--ff-only" in world.git.next_call)
    world.user.reject(card)
    world.host.move(job)


def cancel_after_a_crash_at_the_move(world, begin=at_the_landings_check):
    card, job = begin(world)
    step_until(world, job, lambda: "--ff-only" in world.git.next_call)
    world.crash_after(1)
    world.host.move(job)
    world.user.cancel(card)


def cancel_a_member_after_the_check(world):
    cancel_after_the_check(world, at_a_batchs_check)


def reject_a_member_after_the_last_look(world):
    reject_after_the_last_look(world, at_a_batchs_check)


def cancel_a_member_after_a_crash_at_the_move(world):
    cancel_after_a_crash_at_the_move(world, at_a_batchs_check)


def land_a_batch(world):
    world.begin_batch(2)


async def do_nothing(*_):
    pass


def land_the_branch(patch):
    check_out = Merge.check_out

    def with_the_branch(method, job, *rest):
        subject = replace(job.subject, tip=job.subject.branch)
        return check_out(method, replace(job, spec=replace(job.spec, subjects=(subject,))), *rest)

    patch.setattr(Merge, "check_out", with_the_branch)


def ignore_the_named_commit(patch):
    patch.setattr(deciding, "_check_is_at", do_nothing)


def merge_in_place_of_a_replay(patch):
    def merge(scratch, target, _start, tip, *, env):
        return merging.merge_into_target(scratch, tip, "Merge", target, env)

    patch.setattr(merging, "replay_for_landing", merge)


def take_any_replay(patch):
    async def replay(scratch, target, start, tip, *, env):
        await scratch.git("reset", "--hard", target)
        return await merging.replay(scratch, start, tip, env)

    patch.setattr(merging, "replay_for_landing", replay)


def take_any_mention_for_a_verdict(patch):
    patch.setattr(reviewer, "read_verdict", lambda text: Verdict.APPROVE if "VERDICT: APPROVE" in text else None)


def doubt_no_merge(patch):
    patch.setattr(Observed, "is_in_doubt", False)


def doubt_no_successor(patch):
    patch.setattr(target_watch, "may_be_successors_merge", do_nothing)


def skip_the_last_look(patch):
    patch.setattr(landing, "_last_look", do_nothing)


def take_no_decision_lock(patch):
    patch.setattr(deciding, "holding", nullcontext)


def never_refuse(patch):
    patch.setattr(steering, "refuse_if_landed", do_nothing)


def look_only_at_the_leader(patch):
    last_look = landing._last_look
    patch.setattr(landing, "_last_look", lambda tools, job: last_look(tools, job.with_work(batch=())))


def lock_only_the_leader(patch):
    patch.setattr(landing, "sorted", lambda card_ids: card_ids[:1], raising=False)


def ask_only_the_cards_own_landing(patch):
    patch.setattr(JobTable, "landing_of", lambda jobs, job: jobs.get(job.landing_id) if job.landing_id else None)


def check_only_the_leader(patch):
    gather = landing.gather

    async def gather_and_go_back(tools, leader, method, scratch):
        job = await gather(tools, leader, method, scratch)
        await scratch.git("reset", "--hard", leader.worktree.head)
        return job

    patch.setattr(landing, "gather", gather_and_go_back)


GUARDS = {
    commit_after_accepting: (land_the_branch, "nobody accepted"),
    commit_after_looking: (ignore_the_named_commit, "nobody accepted"),
    amend_the_start_away: (merge_in_place_of_a_replay, "nobody accepted"),
    amend_the_start_to_rename_the_file: (take_any_replay, "nobody accepted"),
    quote_an_approval: (take_any_mention_for_a_verdict, "nobody accepted"),
    merge_as_the_worker: (doubt_no_merge, "in the user's name"),
    merge_as_the_reviewer: (doubt_no_merge, "in the user's name"),
    merge_as_a_stacked_card: (doubt_no_successor, "in the user's name"),
    cancel_after_the_check: (skip_the_last_look, "landed after it was stopped"),
    reject_after_the_last_look: (take_no_decision_lock, "landed after it was stopped"),
    cancel_after_a_crash_at_the_move: (never_refuse, "stopped after it had landed"),
    cancel_a_member_after_the_check: (look_only_at_the_leader, "landed after it was stopped"),
    reject_a_member_after_the_last_look: (lock_only_the_leader, "landed after it was stopped"),
    cancel_a_member_after_a_crash_at_the_move: (ask_only_the_cards_own_landing, "stopped after it had landed"),
    land_a_batch: (check_only_the_leader, "not checked"),
}
each_history = pytest.mark.parametrize("history", GUARDS, ids=lambda function: function.__name__)


def play(history, world):
    history(world)
    world.rest()


@each_history
def test_a_guard_keeps_the_promises(history, world):
    play(history, world)


@each_history
def test_a_broken_guard_is_found(history, world, monkeypatch):
    break_guard, complaint = GUARDS[history]
    break_guard(monkeypatch)
    with pytest.raises(BrokenPromise, match=complaint):
        play(history, world)
