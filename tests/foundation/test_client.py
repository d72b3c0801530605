import json
from urllib.parse import parse_qs, urlsplit

import pytest

from supervisor.foundation.errors import UsageError
from supervisor.foundation.transport import board_url
from supervisor.foundation.transport.actor import Actor, resolve_actor
from supervisor.foundation.transport.client import PAGE_SIZE, Address, open_client
from supervisor.foundation.transport.envelope import failure
from supervisor.foundation.transport.errors import BoardError, BoardUnavailable
from supervisor.foundation.transport.events import BoardEvent, follow
from supervisor.foundation.transport.http import health

pytestmark = pytest.mark.anyio


@pytest.fixture
async def client(server):
    async with open_client(Address(server.url, "secret"), Actor("claude", "Zoë")) as client:
        yield client


def refusal(code, **details):
    return {"ok": False, "error": {"code": code, "message": "No.", "details": details}}


async def test_a_refusal_is_rebuilt_whole_even_with_an_unknown_code(server, client):
    sent = BoardError("NEW_CODE", "No.", 409, {"reason": "x"}, {"fix": "Ask again."})
    server.says(409, failure(sent))
    with pytest.raises(BoardError) as raised:
        await client.card("A-1")
    assert raised.value.payload() == sent.payload()
    assert raised.value.render().endswith("No. (NEW_CODE) Ask again.")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((404, b"<html>Not found</html>"), "HTTP 404 with a web page"),
        ((200, b'{"ok": true, "data": {"ta'), "no board's answer"),
        ((200, b'{"ok": true', "application/json", 99), "broke"),
        ((200, {"ok": True, "data": {}}), "without its list of tasks"),
        ((200, {"ok": True, "data": {"tasks": [{}]}}), "without an id"),
        ((401, refusal("VALIDATION_FAILED", reason="bad_token")), "bad_token.*TASKD_TOKEN"),
        ((503, refusal("DB_BUSY")), "DB_BUSY"),
    ],
)
async def test_an_outage_is_never_a_refusal_or_an_empty_board(server, client, answer, said):
    server.says(*answer)
    with pytest.raises(BoardUnavailable, match=said):
        await client.cards()


async def test_only_a_missing_card_reads_as_missing(server, client):
    server.says(404, refusal("NOT_FOUND"))
    assert await client.card("../A 1") is None
    assert server.requests[0].path == "/api/v1/tasks/..%2FA%201"
    server.says(404, refusal("NOT_FOUND", path="/tasks/A-1"))
    with pytest.raises(BoardError):
        await client.card("A-1")


@pytest.mark.parametrize(("heeds_offset", "count"), [(True, 2 * PAGE_SIZE + 1), (False, PAGE_SIZE)])
async def test_a_long_list_is_paged_to_its_end(server, client, heeds_offset, count):
    def page(path):
        offset = int(parse_qs(urlsplit(path).query)["offset"][0]) * heeds_offset
        return {"tasks": [{"id": f"c{number}"} for number in range(count)][offset : offset + PAGE_SIZE]}

    server.answer = page
    assert [card.id for card in await client.cards(["todo"])] == [f"c{number}" for number in range(count)]


async def test_unknown_and_odd_fields_are_tolerated(server, client):
    server.answer = lambda _: {"task": {"id": "c", "title": "a\ud83d", "meta": [], "version": None, "new": {}}, "x": 1}
    card = await client.card("c")
    assert (card.identifier, card.title, card.script, card.version) == ("c", "a?", None, 0)


async def test_a_request_carries_token_and_actor_and_no_nulls(server, client):
    await client.send("POST", "/x", {"a": None, "b": False})
    with pytest.raises(UsageError, match="Shorten"):
        await client.send("POST", "/x", {"text": "x" * 2**20})
    (request,) = server.requests
    assert request.headers["authorization"] == "Bearer secret"
    assert request.headers["x-taskctl-actor"] == '{"kind": "claude", "id": "Zo\\u00eb"}'
    assert json.loads(request.body) == {"b": False}


async def test_a_loopback_board_is_never_reached_through_a_proxy(server, free_port, monkeypatch):
    for name in ("HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port}")
    assert await health(server.url) == {"status": "ok"}


@pytest.mark.parametrize("proxy", ["socks5://me:hunter2@127.0.0.1:{}", "ftp://me:hunter2@127.0.0.1:{}"])
async def test_a_proxy_that_we_cannot_use_is_explained_without_its_password(monkeypatch, free_port, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy.format(free_port))
    with pytest.raises(BoardUnavailable) as raised:
        await health("http://board.invalid")
    assert "hunter2" not in raised.value.message


async def test_the_event_stream_passes_on_events_and_skips_all_else(server, client):
    frames = [
        "retry: 3000",
        ": ping",
        'id: 5\ndata: {"event": "task_moved", "task_id": "c", "note": "a\u2028b"}',
        "data: not json",
        "data: []",
        'data: {"event": "new_name", "task_id": null}',
        'event: shutdown\ndata: {"reason": "server_shutdown"}',
    ]
    server.says(200, "".join(f"{frame}\n\n" for frame in frames).encode(), "text/event-stream")
    seen = []
    await follow(client, lambda: seen.append("open"), seen.append)
    assert seen == ["open", BoardEvent("task_moved", "c"), BoardEvent("new_name", None)]


@pytest.mark.parametrize("answer", [(401, refusal("VALIDATION_FAILED")), (200, {"ok": True, "data": {}})])
async def test_what_is_no_event_stream_never_counts_as_open(server, client, answer):
    server.says(*answer)
    with pytest.raises(BoardUnavailable):
        await follow(client, pytest.fail, pytest.fail)


def test_a_url_has_one_shape():
    for text in (" LocalHost:81/ ", "http://localhost:81/api/v1/", "HTTP://localhost:81/#/board"):
        assert board_url.normalize(text) == "http://localhost:81"
    for text in ("", "ftp://x", "http://a:b@x", "http://x?token=1", "x:99999", "x:0", "a b", "http://[::1"):
        with pytest.raises(ValueError, match="address such as"):
            board_url.normalize(text)


def test_loopback_is_decided_without_looking_a_name_up():
    assert all(
        board_url.is_loopback(f"http://{host}") for host in ("localhost", "127.8.0.1", "[::1]", "[::ffff:7f00:1]")
    )
    assert not any(board_url.is_loopback(f"http://{host}") for host in ("127.0.0.1.invalid", "localhost.invalid"))


def test_an_agent_never_acts_as_a_human():
    assert resolve_actor({"TASKCTL_ACTOR_KIND": "pi"}, human="Ann", agent="W") == Actor("pi", "W")
    assert resolve_actor({"USER": "ann"}, human="Ann", agent="W") == Actor("human", "Ann")
    assert resolve_actor({"USER": "ann", "TASKCTL_ACTOR_KIND": " "}, human=None, agent="W") == Actor("human", "ann")
