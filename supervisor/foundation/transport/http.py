"""One HTTP request to a board, with every failure turned into an error of ours."""

import json
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx

from supervisor.foundation.errors import UsageError
from supervisor.foundation.transport.board_url import is_loopback
from supervisor.foundation.transport.envelope import unwrap
from supervisor.foundation.transport.errors import BoardDown, BoardUnavailable
from supervisor.foundation.vocabulary import MAX_BODY_BYTES, Json

REQUEST_TIMEOUT = 30
CONNECT_TIMEOUT = 5


def http_client(url: str) -> httpx.AsyncClient:
    try:
        return httpx.AsyncClient(
            # Through a proxy, a loopback board's token would leave the machine.
            trust_env=not is_loopback(url),
            # Loading the certificate store is most of a client's cost, and plain HTTP has no use for it.
            verify=True if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            timeout=httpx.Timeout(REQUEST_TIMEOUT, connect=CONNECT_TIMEOUT),
        )
    except (ImportError, OSError, ValueError, httpx.InvalidURL):
        # Never the error's text, which may quote a proxy's password.
        raise BoardUnavailable(
            f"Cannot reach the board at {url} with this environment. HTTP_PROXY, HTTPS_PROXY and ALL_PROXY must be "
            "http:// or https:// addresses, and SSL_CERT_FILE a file of certificates."
        ) from None


@contextmanager
def outages_of(url: str) -> Iterator[None]:
    try:
        yield
    except httpx.ConnectError as error:
        raise BoardDown(f"Cannot reach the board at {url} ({error}). Start it, or correct TASKD_URL.") from None
    except httpx.TimeoutException:
        raise BoardUnavailable(f"The board at {url} did not answer in time. Check it and the network.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        reason = str(error) or type(error).__name__
        raise BoardUnavailable(f"The connection to the board at {url} broke ({reason}). Try again.") from None


async def request_json(
    http: httpx.AsyncClient,
    method: str,
    url: str,
    path: str,
    *,
    headers: Mapping[str, str] | None = None,
    query: Json | None = None,
    body: Json | None = None,
    timeout: float | None = None,
) -> Json:
    """Fields that are None are left out, since a board reads ``null`` as a value."""
    content = None if body is None else json.dumps(_present(body), ensure_ascii=False).encode(errors="replace")
    if content and len(content) > MAX_BODY_BYTES:
        raise UsageError(f"A board takes at most {MAX_BODY_BYTES // 1024} KiB in one request. Shorten the text.")
    # A client is closed when its event stream breaks, and a task may be between two requests then.
    if http.is_closed:
        raise BoardUnavailable(f"The connection to the board at {url} broke. Try again.")
    with outages_of(url):
        response = await http.request(
            method,
            url + path,
            params=_present(query or {}),
            content=content,
            headers={"content-type": "application/json", **(headers or {})},
            timeout=timeout or httpx.USE_CLIENT_DEFAULT,
        )
    return unwrap(url, response.status_code, response.content)


async def health(url: str, timeout: float = CONNECT_TIMEOUT) -> Json:
    """It shows that a board is there, not that our token is right."""
    async with http_client(url) as http:
        return await request_json(http, "GET", url, "/health", timeout=timeout)


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
