"""The board's event stream. An event only says which card to read again."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from httpx_sse import aconnect_sse

from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.envelope import unwrap
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.transport.remote import http_client, outages_of, timeouts
from supervisor.foundation.vocabulary import API_BASE

SILENCE_LIMIT = 45  # three of the board's pings


@dataclass(frozen=True)
class BoardEvent:
    name: str
    card_id: str | None


async def follow(client: BoardClient, on_open: Callable[[], None], on_event: Callable[[BoardEvent], None]) -> None:
    """Pass on events from now until the board closes the stream.

    There is no cursor. The caller rereads the board after ``on_open``, which also serves a board that was restored
    from a backup, where a cursor would be ahead and silence the stream.
    """
    url = client.address.url
    events, timeout = f"{url}{API_BASE}/events", timeouts(SILENCE_LIMIT)
    with outages_of(url):
        async with (
            http_client(url) as http,
            aconnect_sse(http, "GET", events, headers=client.headers(), timeout=timeout) as source,
        ):
            if "text/event-stream" not in source.response.headers.get("content-type", ""):
                unwrap(url, source.response.status_code, await source.response.aread())
                raise BoardUnavailable(f"The board at {url} sent no event stream. Check any proxy before it.")
            on_open()
            async for frame in source.aiter_sse():
                if event := _event(frame.data):
                    on_event(event)


def _event(data: str) -> BoardEvent | None:
    try:
        fields = json.loads(data)
        return BoardEvent(str(fields["event"]), str(fields["task_id"]) if fields.get("task_id") else None)
    except (ValueError, KeyError, TypeError):
        return None
