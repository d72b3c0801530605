from dataclasses import replace

import pytest

from loopstate.job import Job, Lane, Order, Phase, Recipe, Result, Tree
from supervisor.foundation.card import Card
from supervisor.foundation.layers import Layer
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.vocabulary import PREFIX
from supervisor.loop.admission import plan
from supervisor.loop.situation import Site, Situation

SITES = {
    "a": Site("/a", "/a", "base"),
    "b": Site("/b", "/b", "base"),
    "plain": Site("/plain"),
    "checked": Site("/checked", "/checked", "base", Recipe(verify=("make test",))),
}


def card(name, project="a", **fields):
    return Card(name, name, project, **fields)


def job(name, project="a", phase=Phase.WORK, **fields):
    site = SITES[project]
    return Job(name, Lane.WORKER, Order(name, project, site.folder, site.repository), phase, **fields)


def planned(cards, *, active=(), past=(), after=None, settings=None, **changes):
    layer = Layer.of_values("test", {PREFIX + key: value for key, value in (settings or {}).items()})
    situation = Situation(
        now=100,
        loop_id="loop",
        mark="loop:nonce",
        settings=LoopSettings.from_layers([layer]),
        worker="Worker",
        trusts_commands=True,
        installed_kinds=["codex", "pi"],
        cards=cards,
        predecessors={each.id: (after or {}).get(each.id, []) for each in cards},
        sites=SITES,
        active=active,
        revoked=(),
        unsent=(),
        past_job={each.id: each for each in (*past, *active)}.get,
    )
    return plan(replace(situation, **changes))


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
    ("fields", "settings", "reason"),
    [
        ({"assignee": "Ada", "assignee_is_human": True}, {}, "a human"),
        ({"assignee": "Other"}, {}, "assigned to Other"),
        ({}, {"CLAIM_UNASSIGNED": "no"}, "CLAIM_UNASSIGNED"),
        ({}, {"CONTINUE": "no"}, "CONTINUE"),
        ({"type": "epic"}, {}, "epic"),
        ({"meta": {"agent_kind": "claude"}}, {}, "claude, is not installed"),
        ({"meta": {"agent_kind": "other"}}, {}, "Choose one of"),
        ({"round": 2, "meta": {"meerkat_claim": "elsewhere:1"}}, {}, "Its branch is with"),
    ],
)
def test_a_card_that_is_not_for_us_says_why(fields, settings, reason):
    result = planned([card("1", **fields)], settings=settings)

    assert result.starts == []
    assert reason in result.waits["1"].reason


def test_a_card_is_not_admitted_twice():
    assert started(planned([card("1"), card("2"), card("3")], active=[job("1")], unsent={"2"})) == ["3"]


def test_a_waiting_job_frees_its_slot_and_goes_first_once_it_is_due():
    one_slot = {"MAX_CONCURRENCY": "1"}
    early = planned([card("new")], active=[job("old", is_parked=True, not_before=130)], settings=one_slot)
    due = planned([card("new")], active=[job("old", is_parked=True, not_before=90)], settings=one_slot)

    assert (started(early), early.next_due) == (["new"], 130)
    assert started(due) == ["old"]


def test_a_waiting_job_keeps_its_plain_folder():
    waiting = job("old", "plain", is_parked=True, not_before=130)

    assert started(planned([card("new", "plain")], active=[waiting])) == []


@pytest.mark.parametrize(
    ("status", "is_ours", "commits"),
    [("in_review", True, ("c1",)), ("done", True, ("c1",)), ("done", False, ()), ("in_review", False, None)]
    + [(status, True, None) for status in ("todo", "in_progress", "blocked", "canceled")],
)
def test_a_card_starts_once_its_predecessor_is_checked_here_or_done(status, is_ours, commits):
    checked = job("before", phase=Phase.FINISHED, result=Result.PASSED, tree=Tree("before", "base", "c1"))

    result = planned([card("1")], after={"1": [card("before", status=status)]}, past=[checked] if is_ours else [])

    assert [each.order.predecessors for each in result.starts] == ([] if commits is None else [commits])
    assert commits is not None or "after before" in result.waits["1"].reason


def test_one_base_check_serves_all_of_a_projects_cards():
    cards = [card("1", "checked"), card("2", "checked")]

    [base_check] = planned(cards).starts

    assert base_check.lane == Lane.TRIAL
    assert planned(cards, active=[base_check]).starts == []
    assert started(planned(cards, past=[replace(base_check, phase=Phase.FINISHED, result=Result.PASSED)])) == ["1", "2"]


def test_a_card_that_comes_back_keeps_its_agent_and_conversation():
    before = job("1", phase=Phase.FINISHED, conversation="talk", attempts=3, tree=Tree("1", "base"))
    before = replace(before, order=replace(before.order, kind="pi"))

    [again] = planned([card("1")], past=[before]).starts
    [moved] = planned([card("1", meta={"agent_kind": "codex"})], past=[before]).starts

    assert (again.order.kind, again.conversation, again.attempts, again.tree) == ("pi", "talk", 0, before.tree)
    assert (moved.order.kind, moved.conversation, moved.tree) == ("codex", None, before.tree)
