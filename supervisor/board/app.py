"""HTTP around the routes: the token, the size limit, the transaction and the envelope.

A route runs on the event loop without awaiting, so requests never interleave and each sees the last one's commit.
"""

import hmac
import logging
import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from loopstate.timestamps import to_iso
from supervisor import __version__
from supervisor.board.events import EventStreams
from supervisor.board.inputs import Body, Query, parse_actor, require_storable, whole_number
from supervisor.board.refusals import refusal
from supervisor.board.routes.call import Call
from supervisor.board.routes.table import READS, WRITES, Handler
from supervisor.board.sla_settings import SlaSettings
from supervisor.board.store.database import SCHEMA_VERSION
from supervisor.board.store.store import Store
from supervisor.foundation.transport.embedded import build_id
from supervisor.foundation.transport.envelope import failure, success
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import API_BASE, MAX_BODY_BYTES, Json

_CAPABILITIES = {
    **dict.fromkeys(("sse", "events", "acceptance", "sla"), True),
    **dict.fromkeys(("static_hosting", "project_order", "task_order", "attachments", "allow_list"), False),
}
log = logging.getLogger(__name__)


class BoardApp:
    def __init__(self, store: Store, tokens: Sequence[str], sla: SlaSettings | None = None) -> None:
        self.streams = EventStreams(store.activities)
        self._store = store
        self._sla = sla or SlaSettings()
        self._tokens = [os.fsencode(token) for token in tokens]
        self._started = time.monotonic()
        self._last_ok = time.time()
        self._build = build_id()  # now, before an upgrade can replace the files
        self._routes = [
            Route("/health", self._health),
            Route("/meta", self._meta),
            Route(f"{API_BASE}/events", self._events),
            *(
                Route(API_BASE + path, partial(self._run, handler, writes=table is WRITES), methods=[method])
                for table in (READS, WRITES)
                for method, path, handler in table
            ),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = scope["path"].rstrip("/") or "/"
        try:
            response = await self._dispatch(Request(scope, receive))
        except ClientDisconnect:
            return
        except BoardError as error:
            response = _respond(failure(error), error.http)
        except sqlite3.Error as error:
            log.error("%s: the database failed: %s", to_iso(time.time()), error)
            message = f"The board's database failed ({error}) and nothing was written. Check its disk, and try again."
            response = _respond(failure(BoardError("DB_BUSY", message, 503, hint={"retryAfterSeconds": 1})), 503)
            response.headers["retry-after"] = "1"
        except Exception:
            log.exception("%s: %s %r failed", to_iso(time.time()), scope["method"], scope["path"])
            response = _respond(failure(BoardError("VALIDATION_FAILED", "The board failed. See its log.", 500)), 500)
        await response(scope, receive, send)

    async def _dispatch(self, request: Request) -> ASGIApp:
        path = request.scope["path"]
        if path != "/health":
            self._check_token(request)
        require_storable(path, "The path")
        for route in self._routes:
            match, found = route.matches(request.scope)
            if match is Match.FULL:
                request.scope.update(found)
                response: ASGIApp = await route.endpoint(request)
                return response
        raise refusal(
            "NOT_FOUND", f"This board has no route {request.method} {path}.", method=request.method, path=path
        )

    def _check_token(self, request: Request) -> None:
        scheme, _, sent = _header(request, "authorization").partition(b" ")
        if scheme.lower() != b"bearer" or not sent.strip():
            message = "Send the board's token as Authorization: Bearer TOKEN."
            raise BoardError("VALIDATION_FAILED", message, 401, {"reason": "missing_token"})
        if not any(hmac.compare_digest(sent.strip(), token) for token in self._tokens):
            raise BoardError("VALIDATION_FAILED", "That is not this board's token.", 401, {"reason": "bad_token"})

    async def _run(self, handler: Handler, request: Request, *, writes: bool) -> Response:
        body, query = Body.parse(await _read_body(request)), Query(request.query_params.multi_items())
        actor = parse_actor(_header(request, "x-taskctl-actor"))
        session_id, seg = (request.headers.get(f"x-taskctl-{name}") or None for name in ("session", "seg"))
        with self._store.transaction() if writes else nullcontext():
            actor = self._store.actors.register(actor) if writes else actor
            call = Call(self._store, actor, time.time(), request.path_params, query, body, session_id, seg, self._sla)
            response = _respond(success(handler(call)))
        if writes:
            self.streams.wake()
        return response

    async def _events(self, request: Request) -> ASGIApp:
        cursor = request.query_params.get("after") or request.headers.get("last-event-id")
        after = whole_number("after", cursor) if cursor else self._store.activities.revision()
        return lambda _scope, receive, send: self.streams.serve(after, receive, send)

    async def _health(self, _request: Request) -> Response:
        revision = None
        with suppress(sqlite3.Error):
            revision, self._last_ok = self._store.activities.revision(), time.time()
        health = {
            "status": "ok",
            "stage": "taskd",
            "version": __version__,
            "uptimeMs": int((time.monotonic() - self._started) * 1000),
            "revision": revision,
            "db": "unavailable" if revision is None else "ok",
            "lastOkAt": to_iso(self._last_ok),
            "embedded": True,
            "digest": True,
            "search": True,
            "board_id": self._store.board_id,
            "build": self._build,
            "pid": os.getpid(),
        }
        return _respond(success(health))

    async def _meta(self, _request: Request) -> Response:
        meta = {
            "version": __version__,
            "stage": "taskd",
            "dbPath": str(self._store.path),
            "dataDir": str(self._store.path.parent),
            "revision": self._store.activities.revision(),
            "migration": SCHEMA_VERSION,
            "schema": SCHEMA_VERSION,
            "capabilities": _CAPABILITIES,
        }
        return _respond(success(meta))


def _header(request: Request, name: str) -> bytes:
    return request.headers.get(name, "").encode("latin-1")


async def _read_body(request: Request) -> bytes:
    too_large = BoardError("VALIDATION_FAILED", f"The body must not exceed {MAX_BODY_BYTES} bytes.", 413)
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _respond(envelope: Json, status: int = 200) -> Response:
    return JSONResponse(envelope, status, {"cache-control": "no-store"}, "application/json; charset=utf-8")
