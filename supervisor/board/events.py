"""The event stream. Each one follows the activity table from its own cursor, and sleeps until a write wakes it."""

import asyncio
import json
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.types import Receive, Send

from supervisor.board.store.records import Activities

PING_SECONDS = 15.0
PAGE_SIZE = 500
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"cache-control", b"no-store")]


class EventStreams:
    def __init__(self, activities: Activities) -> None:
        self._activities = activities
        self._alarms: set[asyncio.Event] = set()
        self._closing = False

    def wake(self) -> None:
        for alarm in self._alarms:
            alarm.set()

    def close(self) -> None:
        self._closing = True
        self.wake()

    async def serve(self, after: int, receive: Receive, send: Send) -> None:
        alarm = asyncio.Event()
        self._alarms.add(alarm)
        sending = asyncio.create_task(self._send(after, alarm, send))
        try:
            # The server also reports a disconnect once the response is complete.
            while (await receive())["type"] != "http.disconnect":
                pass
        finally:
            sending.cancel()
            self._alarms.discard(alarm)

    async def _send(self, after: int, alarm: asyncio.Event, send: Send) -> None:
        with suppress(OSError):
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            with suppress(sqlite3.Error):  # the client reconnects from its cursor, so it loses nothing
                async for text in self._frames(after, alarm):
                    await send({"type": "http.response.body", "body": text.encode(), "more_body": True})
            await send({"type": "http.response.body"})

    async def _frames(self, cursor: int, alarm: asyncio.Event) -> AsyncIterator[str]:
        yield f"retry: 3000\n\n: connected revision={self._activities.revision()}\n\n"
        ping_at = time.monotonic() + PING_SECONDS
        while not self._closing:
            alarm.clear()
            if page := self._activities.after(cursor, PAGE_SIZE):
                cursor = page[-1]["revision"]
                yield "".join(_frame(row["revision"], row) for row in page if row["event"] != "task_heartbeat")
                await asyncio.sleep(0)  # a long replay must not keep other callers waiting
                continue
            try:
                async with asyncio.timeout(ping_at - time.monotonic()):
                    await alarm.wait()
            except TimeoutError:
                ping_at = time.monotonic() + PING_SECONDS
                yield f": ping {int(time.time() * 1000)}\n\n"
        yield 'event: shutdown\ndata: {"reason":"server_shutdown"}\n\n'


def _frame(revision: int, activity: object) -> str:
    # ASCII, because some clients also end a line at U+2028 and its like.
    return f"id: {revision}\ndata: {json.dumps(activity, separators=(',', ':'))}\n\n"
