"""HTTP around the dashboard's routes: who is let in, the headers of every answer, and errors as pages."""

import socket
import sqlite3
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import anyio
import structlog
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from loopstate.dashboard import save_used_tickets, used_tickets
from loopstate.errors import StateError
from loopstate.store import Store, open_store
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.transport.serving import QuietServer
from supervisor.operations.deliveries import Deliveries
from supervisor.web import actions, adding, pages, pieces
from supervisor.web.access import KEY_HEADER, SIGN_IN_SECONDS, Access, is_navigation, is_own_request, is_program
from supervisor.web.recent_diffs import RecentDiffs
from supervisor.web.templating import CONTENT_POLICY, page
from supervisor.web.visit import Visit

log = structlog.get_logger()

_HEADERS = {
    "content-security-policy": CONTENT_POLICY,
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
ROUTES = [
    Route("/", pages.overview),
    Route("/add", pages.new_card),
    Route("/status/{status}", pages.listing),
    Route("/cards/{card}", pages.card),
    Route("/cards/{card}/transcript", pieces.transcript),
    Route("/cards/{card}/diff", pieces.diff_lines),
    Route("/cards/{card}/attachment", pieces.attachment),
    Route("/accept", actions.accept_ticked, methods=["POST"]),
    Route("/add", adding.add, methods=["POST"]),
    Route("/pause", actions.pause, methods=["POST"]),
    Route("/resume", actions.resume, methods=["POST"]),
    Route("/cards/{card}/{action}", actions.steer, methods=["POST"]),
]


async def run_app(
    listener: socket.socket,
    token: str,
    settings: Callable[[], Config],
    on_accept: Callable[[], None],
    lifetime: Callable[[], Awaitable[object]],
) -> None:
    state = settings().state
    access = Access(token, used_tickets(state), partial(save_used_tickets, state))
    with open_store(state) as store:
        await QuietServer(DashboardApp(access, settings, store, on_accept), lifetime).serve([listener])


@dataclass
class DashboardApp:
    access: Access
    settings: Callable[[], Config]
    store: Store
    on_accept: Callable[[], None]
    # A change may hold a file's lock while it waits, and a second one would then block this thread on that lock.
    one_change: anyio.Lock = field(default_factory=anyio.Lock)
    recent_diffs: RecentDiffs = field(default_factory=RecentDiffs)
    deliveries: Deliveries = field(default_factory=Deliveries)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = self._turn_away(request) or await self._dispatch(request)
        except ClientDisconnect:
            return
        except BoardUnavailable as error:
            response = self._refusal(request, 503, "The board is out of reach", error.message)
        except MeerkatError as error:
            code, heading = (404, "Not found") if error.code == "NOT_FOUND" else (400, "That did not work")
            response = self._refusal(request, code, heading, error.message)
        except Exception as error:
            is_expected = isinstance(error, (StateError, OSError, sqlite3.Error))
            log.error("a page of the dashboard failed", path=scope["path"], cause=str(error), exc_info=not is_expected)
            response = self._refusal(request, 500, "That did not work", f"{error}. See more with: meerkat logs")
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    def _turn_away(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not is_own_request(host, origin, changes=request.method not in ("GET", "HEAD")):
            return self._refusal(
                request, 403, "Not from here", "The dashboard answers only its own pages, on loopback."
            )
        access, headers, port, now = self.access, request.headers, request.scope["server"][1], time.time()
        has_token = access.admits_cookies(request.cookies)
        ticket = request.query_params.get("ticket") if request.method == "GET" else None
        if ticket and is_program(headers) and (access.redeem(ticket, now) or has_token):
            path = request.scope["raw_path"].decode("latin-1")
            response = RedirectResponse("/" + path.lstrip("/\\"), 303)
            name, token = access.cookie_name, access.token
            response.set_cookie(name, token, max_age=SIGN_IN_SECONDS, httponly=True, samesite="strict")
            return response
        if has_token or access.admits_key(headers.get(KEY_HEADER, ""), port, now):
            return None
        # A navigation cannot carry the key, so it gets the shell, whose script asks again with the key.
        if request.method == "GET" and is_navigation(headers) and KEY_HEADER not in headers:
            if ticket and access.redeem(ticket, now):
                return page("shell.html", key=access.key(port, now))
            if headers.get("sec-fetch-site") != "cross-site":  # no website may put our buttons under the pointer
                return page("shell.html", key="")
        why = "That link has been used, or is over ten minutes old. " if ticket else "This tab is signed out. "
        return self._refusal(request, 401, "Sign in from your terminal", f"{why}To get in, run: meerkat open")

    async def _dispatch(self, request: Request) -> Response:
        for route in ROUTES:
            match, found = route.matches(request.scope)
            if match is Match.FULL:
                request.scope.update(found)
                handle: Callable[[Visit], Awaitable[Response]] = route.endpoint
                visit = Visit(request, self.settings(), self.store, self.on_accept, self.recent_diffs, self.deliveries)
                if request.method != "POST":
                    return await handle(visit)
                async with visit.reading_form(), self.one_change:
                    return await handle(visit)
        raise MeerkatError("The dashboard has no such page.", code="NOT_FOUND")

    def _refusal(self, request: Request, code: int, heading: str, message: str) -> Response:
        message = self.settings().redact(message)
        if request.method == "POST":
            return JSONResponse({"message": message}, code)
        return page("refusal.html", code, heading=heading, message=message)
