from dataclasses import replace

import pytest

from loopstate.lifecycle.record import Conversation, ProjectCheckout, Recipe, Tries, WorktreeState
from loopstate.lifecycle.states import Delivered, Delivery, Failed, Lane, Phase, Running, Waiting
from loopstate.lifecycle.transitions import GaveUp, Passed, advance
from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.card import Card
from supervisor.loop.scheduling.admission import plan
from supervisor.loop.scheduling.snapshot import Snapshot
from tests.support.jobs import job_in, loop_settings

CHECKOUTS = {
    "a": ProjectCheckout("a", "/a", "/a", "base"),
    "b": ProjectCheckout("b", "/b", "/b", "base"),
    "plain": ProjectCheckout("plain", "/plain"),
    "checked": ProjectCheckout("checked", "/checked", "/checked", "base", Recipe(verify=("make test",))),
}
MOVED_ON = {"checked": replace(CHECKOUTS["checked"], base="newer")}
WORKING = Running(Phase.WORK)


def card(name, project="a", **fields):
    return Card(name, name, project, **fields)


def job(name, project="a", state=WORKING, **fields):
    return job_in(state, name, checkout=CHECKOUTS[project], **fields)


def paused_until(moment):
    return Waiting(Phase.WORK, wait=Wait.of(WaitCode.RETRY, "It failed.", until=moment))


def planned(cards, *, active=(), past=(), after=None, settings=None, **changes):
    snapshot = Snapshot(
        now=100,
        loop_id="loop",
        mark="loop:nonce",
        settings=loop_settings(**settings or {}),
        worker="Worker",
        trusts_commands=True,
        installed_kinds=["codex", "pi"],
        named_kinds={"claude": Wait.of(WaitCode.NO_AGENT, "It is not installed.")},
        cards=cards,
        predecessors={each.id: (after or {}).get(each.id, []) for each in cards},
        checkouts=CHECKOUTS,
        active=active,
        revoked=(),
        unsent=(),
        find_job={each.id: each for each in (*past, *active)}.get,
    )
    return plan(replace(snapshot, **changes))


def started(result):
    return [each.id for each in result.starts]


def test_three_cards_run_at_once_unless_told_otherwise():
    result = planned([card(name) for name in "1234"], active=[job("0")])

    assert started(result) == ["1", "2"]
    assert list(result.waits) == ["3", "4"]


def test_a_full_project_holds_up_no_other():
    cards = [card("a1"), card("a2"), card("p1", "plain"), card("p2", "plain"), card("b1", "b")]

    assert started(planned(cards, settings={"MAX_CONCURRENCY": "9"})) == ["a1", "a2", "p1", "b1"]
    assert started(planned(cards, settings={"MAX_CONCURRENCY": "9", "PROJECT_CONCURRENCY": "1"})) == ["a1", "p1", "b1"]
    assert len(planned(cards, settings={"MAX_CONCURRENCY": "9", "PROJECT_CONCURRENCY": "2"}).starts) == 5


@pytest.mark.parametrize(
    ("fields", "settings", "code"),
    [
        ({"assignee": "Ada", "assignee_is_human": True}, {}, "assignee"),
        ({"assignee": "Other"}, {}, "assignee"),
        ({}, {"CLAIM_UNASSIGNED": "no"}, "assignee"),
        ({}, {"CONTINUE": "no"}, "switched_off"),
        ({"type": "epic"}, {}, "elsewhere"),
        ({"meta": {"agent_kind": "claude"}}, {}, "no_agent"),
        ({"round": 2, "meta": {"meerkat_claim": "elsewhere:1"}}, {}, "branch_elsewhere"),
    ],
)
def test_a_card_that_is_not_for_us_says_why(fields, settings, code):
    result = planned([card("1", **fields)], settings=settings)

    assert result.starts == []
    assert result.waits["1"].code == code


def test_a_card_is_not_admitted_twice():
    assert started(planned([card("1"), card("2"), card("3")], active=[job("1")], unsent={"2"})) == ["3"]


def test_a_waiting_job_frees_its_slot_and_goes_first_once_it_is_due():
    one_slot = {"MAX_CONCURRENCY": "1"}
    early = planned([card("new")], active=[job("old", state=paused_until(130))], settings=one_slot)
    due = planned([card("new")], active=[job("old", state=paused_until(90))], settings=one_slot)

    assert (started(early), early.next_due) == (["new"], 130)
    assert started(due) == ["old"]


def test_a_waiting_job_keeps_its_plain_folder():
    waiting = job("old", "plain", state=paused_until(130))

    assert started(planned([card("new", "plain")], active=[waiting])) == []


@pytest.mark.parametrize(
    ("status", "is_ours", "commits"),
    [("in_review", True, ("c1",)), ("done", True, ("c1",)), ("done", False, ()), ("in_review", False, None)]
    + [(status, True, None) for status in ("todo", "in_progress", "blocked", "canceled")],
)
def test_a_card_starts_once_its_predecessor_is_checked_here_or_done(status, is_ours, commits):
    checked = job("before", state=Delivered(delivery=Delivery("base", "c1")))

    result = planned([card("1")], after={"1": [card("before", status=status)]}, past=[checked] if is_ours else [])

    assert [each.spec.predecessors for each in result.starts] == ([] if commits is None else [commits])
    assert commits is not None or "after before" in result.waits["1"].reason


def test_one_base_check_serves_all_of_a_projects_cards():
    cards = [card("1", "checked"), card("2", "checked")]

    [base_check] = planned(cards).starts

    assert base_check.lane == Lane.BASE_CHECK
    assert planned(cards, active=[base_check]).starts == []
    assert started(planned(cards, past=[advance(base_check, Passed())])) == ["1", "2"]


def test_only_a_card_that_waited_for_a_base_check_starts_from_its_commit_once_the_base_has_moved():
    early, late = card("early", "checked"), card("late", "checked")
    first = planned([early])
    second = planned([early, late], active=first.starts, checkouts=MOVED_ON, last_waits=first.waits)

    passed = [advance(first.starts[0], Passed())]
    third = planned([early, late], past=passed, checkouts=MOVED_ON, last_waits=second.waits)

    assert [(each.lane, each.spec.checkout.base) for each in third.starts] == [("worker", "base"), ("trial", "newer")]
    assert list(third.waits) == ["late"]


def test_a_base_that_failed_holds_cards_only_until_it_moves():
    cards = [card("1", "checked")]
    failed = [advance(planned(cards).starts[0], GaveUp("The check exited 1.\nboom"))]

    wait = planned(cards, past=failed).waits["1"]

    assert (wait.code, wait.detail) == ("base_fails", "The check exited 1.\nboom")
    assert [each.lane for each in planned(cards, past=failed, checkouts=MOVED_ON).starts] == [Lane.BASE_CHECK]


def test_a_card_that_comes_back_keeps_its_agent_and_conversation():
    fields = {"conversation": Conversation("talk"), "tries": Tries(attempts=3), "worktree": WorktreeState("1", "base")}
    before = job("1", state=Failed("No."), kind="pi", **fields)

    [again] = planned([card("1")], past=[before]).starts
    [moved] = planned([card("1", meta={"agent_kind": "codex"})], past=[before]).starts

    assert (again.spec.agent.kind, again.conversation.id, again.tries.attempts) == ("pi", "talk", 0)
    assert (moved.spec.agent.kind, moved.conversation.id) == ("codex", None)
    assert again.worktree == moved.worktree == before.worktree
