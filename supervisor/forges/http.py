"""Calls to one forge's API with one token: paging, ETags, rate limits, and what each failure means."""

import re
import ssl
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, cast

import anyio
import httpx
from pydantic import TypeAdapter, ValidationError

from supervisor.forges.forge import ForgeRefused, ForgeUnavailable
from supervisor.forges.replies import Complaint
from supervisor.foundation.text import duration, one_line, printable, tail
from supervisor.foundation.transport.board_url import is_loopback

T = TypeVar("T")
Query = Mapping[str, str | int]

CALL_SECONDS = 60
CONNECT_SECONDS = 10
CACHED_REPLIES = 5000
MOST_PAGES = 100
MOST_REDIRECTS = 5
LOG_CHARACTERS = 6000
USUAL_PAUSE, LONGEST_PAUSE = 60, 3600  # seconds

_ADVICE = {
    401: "Give Meerkat a token that is valid there.",
    403: "Give the token, and its user, the right to do this.",
    404: "Check the repository's name and the forge's address, and that the token may see the repository.",
}
_TIME_STAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)
_adapter = cache(TypeAdapter)


class Refusal(ForgeRefused):
    """A refusal that keeps its status and the forge's words, since to some calls it is an answer."""

    def __init__(self, message: str, status: int, words: str) -> None:
        super().__init__(message)
        self.status, self.words = status, words


class ServerError(ForgeUnavailable):
    """The forge is up, and has answered this call with 500."""


@contextmanager
def tolerating(*statuses: int) -> Iterator[None]:
    """Go on after the block if the forge refuses with one of these."""
    try:
        yield
    except Refusal as refusal:
        if refusal.status not in statuses:
            raise


@dataclass(frozen=True)
class _Reply:
    url: httpx.URL  # after redirects
    value: Any
    etag: str | None
    has_next: bool
    total: int


class ForgeHttp:
    """Shared by all repositories of one host and token, because a rate limit is the token's.

    A ``shape`` is the type that a reply must have. Only its fields are kept, so the cache stays small.
    """

    def __init__(self, api_root: str, token: str) -> None:
        self._root = httpx.URL(api_root.rstrip("/"))
        self._host = self._root.netloc.decode()
        self._token = token
        self._turn = anyio.Lock()
        self._clients: dict[tuple[bool, str], httpx.AsyncClient] = {}
        self._cache: OrderedDict[tuple[httpx.URL, object], _Reply] = OrderedDict()
        self._paused_until = 0.0

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    async def get(self, path: str, shape: type[T], query: Query | None = None) -> T:
        return cast(T, (await self._get(path, shape, query)).value)

    async def pages(
        self, path: str, shape: Any, query: Query, *, size: int, uneven: bool = False
    ) -> AsyncIterator[list[Any]]:
        """Yield each page's items. ``uneven`` is for a list whose pages can be short before the last.

        Pages are asked for by number, so a Link header's address is never used. A full page is never taken for the
        last, because its ETag stays the same when another page begins. More than ``MOST_PAGES`` are refused, since
        a part of a list must not pass for the whole.
        """
        for number in range(1, MOST_PAGES + 1):
            reply = await self._get(path, shape, {**query, "page": number})
            items = list(getattr(reply.value, "items", reply.value) or ())
            yield items
            if not (reply.has_next or number * size < reply.total or len(items) >= (1 if uneven else size)):
                return
        raise ForgeRefused(
            f"{self._host} lists more than {MOST_PAGES} pages for {path}, which is more than Meerkat reads. "
            "Shorten that list on the forge."
        )

    async def write(self, method: str, path: str, body: Mapping[str, object] | None, shape: type[T]) -> T:
        """An empty reply is read as ``{}``."""
        async with self._exchange(method, self._url(path), {}, body) as response:
            return cast(T, await self._read(response, shape))

    async def end_of_log(self, path: str) -> str | None:
        """The last ``LOG_CHARACTERS`` of a log, as plain text. None if it has expired or may not be read."""
        with tolerating(403, 404, 410):
            async with self._exchange("GET", self._url(path), {"accept-encoding": "identity"}) as response:
                if not response.has_redirect_location:
                    return await self._end_of(response)
                store = response.url.join(response.headers["location"])
            # A store that a firewall hides must not keep the failure itself from the agent.
            with suppress(ForgeUnavailable), self._outages():
                request = self._client(store).stream("GET", store, headers={"accept-encoding": "identity"})
                async with request as response:
                    return await self._end_of(response)
        return None

    def _url(self, path: str, query: Query | None = None) -> httpx.URL:
        return httpx.URL(f"{self._root}{path}", params=query)

    async def _get(self, path: str, shape: object, query: Query | None) -> _Reply:
        key = (url := self._url(path, query), shape)
        known = self._cache.get(key)
        headers = {"if-none-match": known.etag} if known and known.etag else {}
        # Straight to where a renamed repository is now, since each redirect counts against the rate limit.
        async with self._exchange("GET", known.url if known else url, headers) as response:
            if known and response.status_code == 304:
                reply = known
            else:
                value, total = await self._read(response, shape), _number(response, "x-total-count") or 0
                reply = _Reply(response.url, value, response.headers.get("etag"), "next" in response.links, total)
        self._cache.pop(key, None)
        if reply.etag:
            self._cache[key] = reply
        if len(self._cache) > CACHED_REPLIES:
            self._cache.popitem(last=False)
        return reply

    @asynccontextmanager
    async def _exchange(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: object = None
    ) -> AsyncIterator[httpx.Response]:
        """Yield a reply that is no error, still unread. Redirects are followed only within the token's origin."""
        if not re.fullmatch(r"[!-~]+", self._token):
            raise ForgeRefused(f"The token for {self._host} is empty or is not one word of ASCII. Give it alone.")
        headers = {"authorization": f"Bearer {self._token}", "accept": "application/json", **headers}
        async with self._turn:
            if time.monotonic() < self._paused_until:
                raise self._rate_limited()
            with self._outages():
                for _ in range(MOST_REDIRECTS):
                    async with self._client(url).stream(method, url, headers=headers, json=body) as response:
                        if response.is_error:
                            raise await self._failure(response)
                        moved = response.has_redirect_location and url.join(response.headers["location"])
                        if not moved or (moved.scheme, moved.netloc) != (self._root.scheme, self._root.netloc):
                            yield response
                            return
                        url = moved
        raise self._unavailable("redirects in a circle")

    def _client(self, url: httpx.URL) -> httpx.AsyncClient:
        key = (is_local := is_loopback(str(url)), url.scheme)
        if key not in self._clients:
            try:
                self._clients[key] = httpx.AsyncClient(
                    # Through a proxy, a loopback forge's token would leave the machine. A transport of our own turns
                    # the proxy variables off, and leaves SSL_CERT_FILE on.
                    transport=httpx.AsyncHTTPTransport(verify=_trust(url)) if is_local else None,
                    verify=_trust(url),
                    timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
                    headers={"user-agent": "meerkat"},
                )
            except (ImportError, OSError, ValueError, httpx.InvalidURL):
                # Never the error's text, which may quote a proxy's password.
                raise ForgeUnavailable(
                    f"Cannot reach {self._host} with this environment. HTTP_PROXY, HTTPS_PROXY and ALL_PROXY must be "
                    "http:// or https:// addresses, and SSL_CERT_FILE a file of certificates."
                ) from None
        return self._clients[key]

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            with anyio.fail_after(CALL_SECONDS):
                yield
        except (TimeoutError, httpx.TimeoutException):
            raise self._unavailable("did not answer in time") from None
        except httpx.ConnectError as error:
            raise self._unavailable(f"cannot be reached ({self._quoted(str(error))})") from None
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError):
            # Not the error's words, which may quote a header.
            raise self._unavailable("gave no whole answer") from None

    async def _read(self, response: httpx.Response, shape: object) -> Any:
        if response.has_redirect_location:
            target = response.url.join(response.headers["location"])
            raise ForgeRefused(
                f"{self._host} redirects to {self._quoted(f'{target.scheme}://{target.netloc.decode()}')}, where its "
                "token is not sent. If the forge has moved, give its address with `meerkat project set --forge-url`."
            )
        with suppress(ValidationError):
            if response.is_success:
                return _adapter(shape).validate_json(await response.aread() or b"{}")
        raise self._unavailable(f"answered {self._call_of(response)} with something other than the API's reply")

    async def _end_of(self, response: httpx.Response) -> str | None:
        if not response.is_success or "html" in response.headers.get("content-type", ""):
            return None
        end = ""
        async for text in response.aiter_text():
            end = (end + text)[-40 * LOG_CHARACTERS :]  # on short lines, time stamps are most of the text
        return tail(_TIME_STAMP.sub("", printable(end)).replace(self._token, "[token]"), LOG_CHARACTERS)

    async def _failure(self, response: httpx.Response) -> ForgeUnavailable | Refusal:
        status, words = response.status_code, response.reason_phrase
        with suppress(ValidationError):
            words = Complaint.model_validate_json(await response.aread()).words or words
        words = self._quoted(words)
        if (pause := _pause_asked_by(response, words)) is not None:
            self._paused_until = time.monotonic() + min(max(pause, 1), LONGEST_PAUSE)
            return self._rate_limited()
        if status >= 500 or status == 408:
            outage = self._unavailable(f"answered {self._call_of(response)} with {status} ({words})")
            return ServerError(outage.message) if status == 500 else outage
        advice = _ADVICE.get(status, "Put that right on the forge.")
        return Refusal(
            f"{self._host} refused {self._call_of(response)} with {status} ({words}). {advice}", status, words
        )

    def _rate_limited(self) -> ForgeUnavailable:
        left = duration(max(self._paused_until - time.monotonic(), 1))
        return ForgeUnavailable(f"{self._host} limits the rate of this token's calls. Meerkat asks again in {left}.")

    def _unavailable(self, what: str) -> ForgeUnavailable:
        return ForgeUnavailable(f"{self._host} {what}. If that lasts, check the forge and its address.")

    def _call_of(self, response: httpx.Response) -> str:
        return self._quoted(f"{response.request.method} {response.url.path}")

    def _quoted(self, words: str) -> str:
        return one_line(words.replace(self._token, "[token]"), 400)


def _trust(url: httpx.URL) -> bool | ssl.SSLContext:
    """Loading the certificate store is most of a client's cost, and plain HTTP has no use for it."""
    return url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _number(response: httpx.Response, header: str) -> int | None:
    text = response.headers.get(header, "")
    return int(text) if re.fullmatch(r"[0-9]{1,12}", text) else None


def _pause_asked_by(response: httpx.Response, words: str) -> float | None:
    """The seconds to wait, if this is a rate limit. GitHub sends ``x-ratelimit-reset`` with every other 403 too."""
    if response.status_code not in (403, 429):
        return None
    if "retry-after" in response.headers:
        seconds = _number(response, "retry-after")
        return USUAL_PAUSE if seconds is None else seconds
    if _number(response, "x-ratelimit-remaining") == 0:
        reset = _number(response, "x-ratelimit-reset")
        return USUAL_PAUSE if reset is None else reset - time.time()
    return USUAL_PAUSE if response.status_code == 429 or "rate limit" in words.lower() else None
