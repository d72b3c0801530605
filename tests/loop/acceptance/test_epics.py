"""Epics: the decision, and their way to `done` on both boards."""

from contextlib import asynccontextmanager
from dataclasses import replace

import anyio
import pytest

from supervisor.foundation.card import META_FILED, Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.actor import AUTOMATION, Actor
from supervisor.foundation.transport.client import Address, open_client
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.transport.events import BoardEvent
from supervisor.loop.acceptance.decide import Move
from supervisor.loop.acceptance.epics import Epic, FileApproval, RollUp, close_epic, next_action
from supervisor.loop.acceptance.observed import Review
from supervisor.loop.board_sync.cache import CardCache

pytestmark = pytest.mark.anyio

ADA = Actor("human", "Ada")


def epic(*children, reviews=(), report=None, awaits=False, **fields):
    card = replace(Card("e", type="epic", status="in_review"), **fields)
    return Epic(card, [Card("c", status=status) for status in children], reviews, report, awaits)


def review(status, verdict=None, filed_for=None):
    card = Card("r", status=status, assignee=filed_for or "Reviewer", meta={META_FILED: "yes"} if filed_for else {})
    return Review(card, f"VERDICT: {verdict}" if verdict else "")


def report(status):
    return {"acceptance": [{"text": "It  is FAST", "status": status}]}


@pytest.mark.parametrize(
    ("seen", "unaided", "accepted"),
    [
        (epic("done"), "approve", "approve"),
        (epic("done", "canceled"), "approve", "approve"),
        (epic("done", acceptance_mode="off"), "e done", "e done"),
        (epic("done", acceptance_mode="human"), None, "approve"),
        (epic("done", acceptance_mode="human", reviews=[review("done", "APPROVE")]), None, "e done"),
        (epic("done", "in_review"), None, None),
        (epic("canceled"), None, "approve"),
        (epic(), None, "approve"),
        (epic("done", awaits=True), None, "approve"),
        (epic("done", status="todo"), "roll up", "roll up"),
        (epic("done", status="in_progress", acceptance_mode="human"), "roll up", "roll up"),
        (epic("done", status="todo", round=2), None, "roll up"),
        (epic(status="todo"), None, None),
        (epic(status="in_progress", round=2), None, "roll up"),
        (epic("done", status="backlog"), None, None),
        (epic("done", status="blocked"), None, None),
        (epic("done", status="canceled"), None, None),
        (epic("done", criteria=("It is fast",)), None, "e in_progress"),
        (epic("done", criteria=("It is fast",), report=report("met")), "approve", "approve"),
        (epic("done", report=report("not_met")), None, "e in_progress"),
        (epic("done", reviews=[review("in_progress")]), None, "r canceled"),
        (epic("done", reviews=[review("done", "REJECT")]), None, "approve"),
        (epic("done", reviews=[review("in_review", "APPROVE")]), "r done", "r done"),
        (epic("done", reviews=[review("done", "REJECT"), review("done", "APPROVE")]), "e done", "e done"),
        (epic("done", reviews=[review("todo", filed_for="Meerkat checks")]), "approve", "r canceled"),
        (epic("done", reviews=[review("todo", filed_for="ada")]), None, "approve"),
        (epic("done", status="done", reviews=[review("todo", filed_for="Ada")]), "r canceled", "r canceled"),
        (epic("done", status="done"), None, None),
    ],
)
def test_what_the_supervisor_does_next_and_what_a_humans_acceptance_does(seen, unaided, accepted):
    def named(action):
        if isinstance(action, Move):
            return f"{action.card.id} {action.to}"
        return {RollUp(): "roll up", FileApproval(): "approve", None: None}[action]

    assert (named(next_action(seen, AUTOMATION)), named(next_action(seen, ADA))) == (unaided, accepted)


@pytest.fixture(params=["embedded", "strict"])
def meerkat(request, meerkat):
    if request.param == "strict":
        request.getfixturevalue("taskd").serve(meerkat).configure(ALLOW_BOARD_COMMANDS="yes")
    return meerkat


@asynccontextmanager
async def board_of(meerkat):
    url = meerkat.env.get("TASKD_URL")
    async with open_client(Address(url) if url else Address(meerkat.pointer["url"], meerkat.token), ADA) as board:
        yield board


async def add(board, project, title, *children, **fields):
    kind = "epic" if children else "task"
    card = await board.create({"project_id": project, "title": title, "kind": kind, **fields})
    for child in children:
        await board.send("POST", f"/tasks/{card.id}/relations", {"type": "parent", "target": child.id})
    return card


async def finished_epic(board, project, title, **fields):
    """An epic whose one child was closed by hand."""
    child = await add(board, project, f"Part of {title}", acceptance_mode="off")
    card = await add(board, project, title, child, **fields)
    await board.move(await board.claim(await board.card(child.id), ADA), "done")
    return card


async def statuses(board, *cards):
    return [(await board.card(card.id)).status for card in cards]


async def test_epics_close_behind_their_children_and_the_next_card_builds_on_their_work(meerkat, repo):
    first = meerkat.add(repo, "First", "--run", "echo one > first", "--accept", "auto")
    async with board_of(meerkat) as board:
        child = await board.card(first)
        inner = await add(board, child.project, "Inner", child)
        outer = await add(board, child.project, "Outer", inner, acceptance_mode="off")
        mine = await finished_epic(board, child.project, "Mine", acceptance_mode="human")
        meerkat.add(repo, "Next", "--run", "cp first next", "--accept", "off", "--after", outer.identifier)

        meerkat.run_until_idle()

        assert await statuses(board, inner, outer, mine) == ["done", "done", "in_review"]
        assert (repo / "next").read_text() == "one\n"
        assert [(each.assignee, each.status) for each in await board.cards(review_of=inner.id)] == [
            ("Meerkat checks", "done")
        ]
        assert await board.cards(review_of=mine.id) == []
        meerkat(*meerkat.show(mine.identifier)["wait"]["remedy"].split()[1:])
        assert await statuses(board, mine) == ["done"]


async def test_without_the_workflow_only_a_human_closes_an_epic(meerkat, repo):
    first = meerkat.add(repo, "First", "--run", "touch first")
    meerkat.configure(WORKFLOW="no")
    async with board_of(meerkat) as board:
        child = await board.card(first)
        unfinished = await add(board, child.project, "Unfinished", child)
        plain = await finished_epic(board, child.project, "Plain", acceptance_mode="off")
        strict = await finished_epic(
            board, child.project, "Strict", acceptance_mode="human", meta={"acceptance": ["It is fast"]}
        )

        meerkat.run_until_idle()

        assert "done" not in await statuses(board, plain, strict)
        with pytest.raises(MeerkatError, match="cannot be closed"):
            await close_epic(board, strict, AUTOMATION)
        with pytest.raises(MeerkatError, match=f"Finish or cancel {first}"):
            await close_epic(board, unfinished, ADA)
        assert [(await close_epic(board, card, ADA)).status for card in (plain, strict, strict)] == ["done"] * 3
        assert "Accepted by Ada" in (await board.latest_report(strict.id))["acceptance"][0]["note"]


async def test_closing_goes_on_after_any_write_and_beside_other_closers(meerkat, repo):
    first = meerkat.add(repo, "First", "--run", "true")
    async with board_of(meerkat) as board:
        project = (await board.card(first)).project
        cut_off, contested = [await finished_epic(board, project, title) for title in ("Cut off", "Contested")]

        async def lose_each_first_answer(*request):
            answer = await board.send(*request)
            if request in sent:
                return answer
            sent.append(request)
            raise BoardUnavailable("The connection broke.")

        sent, flaky = [], replace(board)
        flaky.send = lose_each_first_answer
        while await statuses(board, cut_off) != ["done"]:
            with pytest.raises(BoardUnavailable):
                await close_epic(flaky, cut_off, AUTOMATION)
        async with anyio.create_task_group() as closers:
            for _ in range(3):
                closers.start_soon(close_epic, board, contested, AUTOMATION)

        assert await statuses(board, contested) == ["done"]
        assert [each.status for each in await board.cards(review_of=cut_off.id)] == ["done"]
        assert {each.status for each in await board.cards(review_of=contested.id)} <= {"done", "canceled"}


async def test_the_closer_is_woken_only_by_changes_on_a_board_with_an_epic(taskd):
    wakes = []
    cache = CardCache(may_have_epics=False, on_epic_news=lambda: wakes.append(True))
    async with open_client(Address(taskd.url), ADA) as board:
        await board.ensure_project("shop", "Shop", "SHOP")

        async def is_woken(kind=None):
            wakes.clear()
            if kind:
                cache.note(BoardEvent("task_created", (await add(board, "shop", "New", kind=kind)).id))
            await cache.refresh(board)
            return bool(wakes)

        assert [await is_woken(kind) for kind in (None, "task", "epic", None, "task")] == [0, 0, 1, 0, 1]
