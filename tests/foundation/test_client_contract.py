"""The client gets the same answers from our embedded board as from a strict stand-in for ``taskd``."""

import uuid
from contextlib import contextmanager
from datetime import timedelta

import anyio
import pytest

from supervisor.foundation.transport.actor import AUTOMATION, Actor
from supervisor.foundation.transport.client import PAGE_SIZE, Address, open_client
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.transport.events import follow
from supervisor.foundation.transport.http import health
from tests.board.harness import Board, report

pytestmark = pytest.mark.anyio
only_on_taskd = pytest.mark.parametrize("address", ["taskd"], indirect=True)

OWNER = Actor("human", "Zoë")
BUILDER = Actor("claude", "builder")
CHECKER = Actor("codex", "checker")


@pytest.fixture(params=["embedded", "taskd"])
def address(request, home):
    if request.param == "taskd":
        yield Address(request.getfixturevalue("taskd").url)
        return
    board = Board(home)
    try:
        yield Address(board.ready().url, board.token)
    finally:
        assert board.stop() == (0, "")


@pytest.fixture
async def client(address):
    async with open_client(address, OWNER) as client:
        await client.ensure_project("my shop", "Shop", "SHOP")
        yield client


@contextmanager
def refused(code):
    with pytest.raises(BoardError) as raised:
        yield
    assert raised.value.code == code


async def add(client, **fields):
    return await client.create({"project_id": "my shop", "title": "A card", "idem": str(uuid.uuid4()), **fields})


async def delivered(client, **fields):
    card = await client.claim(await add(client, meta={"acceptance": ["It adds up"]}, **fields), BUILDER)
    return await client.deliver(card, report(*card.criteria), BUILDER)


async def review_of(client, card):
    return await add(client, kind="review", review_of=card.id, review_round=card.round, acceptance_mode="off")


async def judge(client, review, verdict):
    judgement = report("It adds up", conclusion=f"VERDICT: {verdict}\nBecause.")
    return await client.deliver(await client.claim(review, CHECKER), judgement, CHECKER)


async def test_a_project_is_made_once_and_keeps_its_prefix(client):
    assert (await health(client.address.url))["status"] == "ok"
    assert (await client.ensure_project("my shop", "Another name", "ELSE"))["prefix"] == "SHOP"
    with refused("VALIDATION_FAILED"):
        await client.ensure_project("other", "Other", "SHOP")
    assert [(row["id"], row["name"]) for row in await client.projects()] == [("my shop", "Shop")]


async def test_a_card_is_created_once_and_changed_only_at_its_version(client):
    fields = {"idem": "once", "assignee": "builder", "meta": {"acceptance": ["One"], "kept": "yes"}}
    card = await add(client, **fields)
    assert (card.identifier, card.assignee, card.criteria, card.round) == ("SHOP-0001", "builder", ("One",), 1)
    assert await add(client, **fields) == await client.card("SHOP-0001") == card
    assert await client.card("SHOP-0002") is None

    edit = {"title": "New", "meta": {"added": "yes"}, "acceptance": ["Two"], "if_version": card.version}
    edited = await client.update(card.id, edit)
    assert (edited.title, edited.criteria) == ("New", ("One", "Two"))
    assert edited.meta.keys() >= {"kept", "added"}
    with refused("VERSION_CONFLICT"):
        await client.update(card.id, {"title": "Late", "if_version": card.version})
    assert "- Two" in await client.brief(card.identifier)


async def test_a_list_is_filtered_and_read_past_its_first_page(client):
    later = await add(client, status="backlog")
    ready = {(await add(client)).id for _ in range(PAGE_SIZE + 1)}
    assert {card.id for card in await client.cards(["todo", "blocked"])} == ready
    assert await client.cards(["backlog"], project_id="my shop") == [later]


async def test_a_claim_has_one_holder_until_it_is_released(client):
    card = await add(client, assignee="builder")
    with refused("not_assignee"):
        await client.claim(card, CHECKER)
    card = await client.claim(card, BUILDER)
    assert (card.status, card.holder, card.holder_is_human) == ("in_progress", "builder", False)
    with refused("EXECUTION_ACTIVE"):
        await client.claim(card, CHECKER)
    with refused("EXECUTION_ACTIVE"):
        await client.heartbeat(card.id, CHECKER)
    assert await client.stale_claims("builder") == set()

    beaten = await client.heartbeat(card.id, BUILDER)
    with refused("VERSION_CONFLICT"):
        await client.move(card, "todo")
    released = await client.move(beaten, "todo")
    assert released.holder is None
    with refused("VERSION_CONFLICT"):  # as when the user and the supervisor both send a card back
        await client.move(beaten, "todo")
    with refused("INVALID_TRANSITION"):
        await client.move(released, "todo")
    with refused("INVALID_TRANSITION"):
        await client.heartbeat(card.id, BUILDER)


async def test_a_delivery_needs_a_report_that_cites_its_evidence(client):
    card = await client.claim(await add(client), BUILDER)
    with refused("REPORT_REQUIRED"):
        await client.move(card, "in_review", BUILDER)
    with refused("REPORT_INVALID"):
        await client.deliver(card, report(evidence=[]), BUILDER)
    with refused("ACCEPTANCE_INCOMPLETE"):
        await client.deliver(card, report(acceptance=[{"text": "It works", "status": "met"}]), BUILDER)

    assert (await client.deliver(card, report(), BUILDER)).status == "in_review"
    assert [(row["round"], row["conclusion"]) for row in await client.reports(card.id)] == [(1, "Done.")]


async def test_a_card_is_done_only_on_an_approval_of_this_round_and_not_by_its_author(client):
    card = await delivered(client)
    first = await judge(client, await review_of(client, card), "APPROVE")
    card = await client.deliver(await client.move(card, "in_progress"), report(*card.criteria), BUILDER)
    with refused("REVIEW_REQUIRED"):
        await client.move(card, "done", AUTOMATION)
    second = await review_of(client, card)
    with refused("REVIEW_PENDING"):
        await client.move(card, "done", AUTOMATION)
    second = await judge(client, second, "APPROVE")
    for each in (card, second):
        with refused("ACCEPTANCE_FORBIDDEN"):
            await client.move(each, "done", CHECKER)

    assert (await client.move(card, "done", AUTOMATION)).status == "done"
    reviews = {(each.id, each.type, each.review_round) for each in await client.cards(review_of=card.id)}
    assert reviews == {(first.id, "review", 1), (second.id, "review", 2)}


async def test_a_human_closes_a_human_card_once_its_review_is_closed(client):
    card = await delivered(client, acceptance_mode="human")
    review = await judge(client, await review_of(client, card), "APPROVE")
    with refused("REVIEW_PENDING"):
        await client.move(card, "done")
    await client.move(review, "done", AUTOMATION)
    with refused("ACCEPTANCE_FORBIDDEN"):
        await client.move(card, "done", AUTOMATION)

    done = await client.move(card, "done")
    with refused("VALIDATION_FAILED"):
        await client.move(done, "todo")
    assert (await client.move(done, "todo", reason="There is more to do.")).round == 2


async def test_a_humans_comment_answers_a_question_and_a_keyed_comment_is_made_once(client):
    card = await client.claim(await add(client), BUILDER)
    with refused("QUESTION_REQUIRED"):
        await client.move(card, "awaiting", BUILDER, awaiting_reason="E3")
    await client.move(card, "awaiting", BUILDER, awaiting_reason="E3", question="Which?")
    for _ in range(2):
        await client.comment_once(card.id, "Still here.", "meerkat:key", actor=BUILDER)
    assert (await client.card(card.id)).status == "awaiting"

    await client.comment(card.id, "That one.", kind="decision")
    assert (await client.card(card.id)).status == "todo"
    said = [(row["author"]["display_name"], row["kind"]) for row in await client.comments(card.id)]
    assert said == [("builder", "question"), ("builder", "note"), ("Zoë", "decision")]


async def test_predecessors_are_read_back_and_make_no_cycle(client):
    first, second = await add(client), await add(client)
    await client.add_predecessor(second, first)
    assert (await client.predecessors(first.id), await client.predecessors(second.id)) == ((), (first.id,))
    with refused("RELATION_CYCLE"):
        await client.add_predecessor(first, second)


async def test_a_lane_has_one_session_row(client):
    card = await add(client)
    for session in ("first", "second"):
        row = {"seg": "worker", "owner": "builder", "owner_kind": "claude", "session_id": session, "pid": None}
        await client.put_session(card.id, row, AUTOMATION)
    [row] = await client.running_sessions()
    assert (row["task_id"], row["session_id"]) == (card.id, "second")

    await client.fail_session(card.id, str(row["id"]))
    assert await client.running_sessions() == []


async def test_a_quiet_board_has_no_breach(client):
    assert (await client.get("/sla", limit=10, trail_limit=10, leader=None))["alerts"] == []


async def test_events_name_the_card_and_leave_heartbeats_out(client):
    is_open = anyio.Event()
    send, receive = anyio.create_memory_object_stream(10)
    with send, receive, anyio.fail_after(30):
        async with anyio.create_task_group() as group:
            group.start_soon(follow, client, is_open.set, send.send_nowait)
            await is_open.wait()
            card = await client.claim(await add(client), BUILDER)
            await client.move(await client.heartbeat(card.id, BUILDER), "todo")
            events = [await receive.receive() for _ in range(3)]
            group.cancel_scope.cancel()
    assert [event.name for event in events] == ["task_created", "task_claimed", "task_moved"]
    assert {event.card_id for event in events} == {card.id}


@only_on_taskd
async def test_a_claim_goes_stale_by_the_boards_clock(client, taskd):
    card = await client.claim(await add(client), BUILDER)
    taskd.db.clock_ahead = timedelta(minutes=31)
    assert (await client.stale_claims("builder"), await client.stale_claims("checker")) == ({card.id}, set())
    taskd.db.clock_ahead = timedelta(hours=7)
    assert await client.stale_claims("checker") == {card.id}
    assert (await client.claim(card, CHECKER)).holder == "checker"


@only_on_taskd
async def test_the_stand_in_records_whatever_the_protocol_lacks(client, taskd):
    with refused("NOT_FOUND"):
        await client.get("/queue")
    with refused("VALIDATION_FAILED"):
        await client.cards(updated_since="today")
    with refused("VALIDATION_FAILED"):
        await add(client, acceptance=["Only meta has these"])

    assert len(taskd.refused) == 3
    taskd.refused.clear()
