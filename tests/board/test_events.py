import asyncio
import json
from contextlib import closing, contextmanager

import pytest

from supervisor.board import events
from supervisor.board.store.store import Store
from tests.board.harness import report


@contextmanager
def stream(board, path="/events", headers=None):
    with board.http.stream("GET", path, headers=headers) as answer:
        assert answer.headers["content-type"] == "text/event-stream; charset=utf-8"
        yield answer.iter_lines()


def next_activity(lines):
    revision = int(next(line for line in lines if line.startswith("id: "))[4:])
    activity = json.loads(next(lines).removeprefix("data: "))
    assert activity["revision"] == revision
    return activity


def test_a_stream_starts_now_and_carries_every_change_but_heartbeats(board):
    card = board.card()
    with stream(board) as lines:
        assert [next(lines) for _ in range(3)] == [
            "retry: 3000",
            "",
            f": connected revision={board.health()['revision']}",
        ]
        board.act(card, "claim")
        claimed = next_activity(lines)
        board.act(card, "heartbeat")
        board.act(card, "deliver", report=report(conclusion="Line\u2028break"))
        written, delivered = next_activity(lines), next_activity(lines)
    assert (claimed["event"], claimed["task_id"], claimed["actor_id"]) == ("task_claimed", card["id"], "builder")
    assert (written["event"], delivered["event"]) == ("report_written", "task_delivered")
    assert (delivered["changes"]["from"], delivered["changes"]["to"]) == ("in_progress", "in_review")
    polled = board.get(f"/activities?after={claimed['revision']}")["activities"]
    assert (polled[0]["event"], polled[1:]) == ("task_heartbeat", [written, delivered])
    assert board.get(f"/tasks/{card['id']}/activities?order=desc&limit=1")["activities"] == [delivered]


def test_a_stream_resumes_after_its_cursor_and_the_query_wins(board):
    before = board.health()["revision"]
    first, second = board.card(), board.card()
    with stream(board, headers={"last-event-id": str(before)}) as lines:
        assert [next_activity(lines)["task_id"] for _ in range(2)] == [first["id"], second["id"]]
    with stream(board, f"/events?after={before + 1}", {"last-event-id": "0"}) as lines:
        assert next_activity(lines)["task_id"] == second["id"]
    with stream(board, f"/events?after={before + 3}") as lines:
        board.card()
        later = board.card()
        assert next_activity(lines)["task_id"] == later["id"]
    assert board.refusal("GET", "/events?after=-1")["http"] == 400


def test_a_stopping_board_says_so_and_ends_its_streams(start):
    board = start().ready()
    with stream(board) as lines:
        board.process.terminate()
        assert list(lines)[-3:] == ["event: shutdown", 'data: {"reason":"server_shutdown"}', ""]
    assert board.ended() == (0, "")


@pytest.mark.anyio
async def test_a_long_replay_misses_nothing_and_then_pings(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "PING_SECONDS", 0.01)
    received, pinged = [], asyncio.Event()

    async def send(message):
        received.append(message.get("body", b""))
        if received[-1].startswith(b": ping "):
            pinged.set()

    async def receive():
        await pinged.wait()
        return {"type": "http.disconnect"}

    with closing(Store(tmp_path / "board.db")) as store:
        with store.transaction():
            for _ in range(1200):
                store.activities.add({"task_id": None, "event": "project_updated"})
        await events.EventStreams(store.activities).serve(0, receive, send)
    revisions = [int(line[4:]) for line in b"".join(received).splitlines() if line.startswith(b"id: ")]
    assert revisions == list(range(1, 1201))
