"""One HTTP request to a board, with every failure turned into an error of ours."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from supervisor.foundation.errors import UsageError
from supervisor.foundation.transport.board_url import is_loopback
from supervisor.foundation.transport.envelope import unwrap
from supervisor.foundation.transport.errors import broken
from supervisor.foundation.transport.loopback import Loopback
from supervisor.foundation.vocabulary import MAX_BODY_BYTES, Json

if TYPE_CHECKING:
    import httpx

REQUEST_TIMEOUT = 30
HEALTH_TIMEOUT = 5


def http_for(url: str) -> "Loopback | httpx.AsyncClient":
    if url.startswith("http:") and is_loopback(url):
        return Loopback(url)
    from supervisor.foundation.transport.remote import http_client

    return http_client(url)


async def request_json(
    http: "Loopback | httpx.AsyncClient",
    method: str,
    url: str,
    path: str,
    *,
    headers: Mapping[str, str] | None = None,
    query: Json | None = None,
    body: Json | None = None,
    timeout: float = REQUEST_TIMEOUT,
) -> Json:
    """Fields that are None are left out, since a board reads ``null`` as a value."""
    content = b"" if body is None else json.dumps(_present(body), ensure_ascii=False).encode(errors="replace")
    if len(content) > MAX_BODY_BYTES:
        raise UsageError(f"A board takes at most {MAX_BODY_BYTES // 1024} KiB in one request. Shorten the text.")
    # A client is closed when its event stream breaks, and a task may be between two requests then.
    if http.is_closed:
        raise broken(url, "its event stream ended")
    target = path + _query_string(_present(query or {}))
    headers = {"content-type": "application/json", **(headers or {})}
    if isinstance(http, Loopback):
        return unwrap(url, *await http.exchange(method, target, headers, content, timeout))
    from supervisor.foundation.transport.remote import outages_of, timeouts

    with outages_of(url):
        response = await http.request(method, url + target, content=content, headers=headers, timeout=timeouts(timeout))
    return unwrap(url, response.status_code, response.content)


async def health(url: str, timeout: float = HEALTH_TIMEOUT) -> Json:
    """It shows that a board is there, not that our token is right."""
    async with http_for(url) as http:
        return await request_json(http, "GET", url, "/health", timeout=timeout)


def _query_string(fields: Json) -> str:
    pairs = {key: json.dumps(value) if isinstance(value, bool) else value for key, value in fields.items()}
    return f"?{urlencode(pairs, doseq=True, errors='replace')}".removesuffix("?")


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
