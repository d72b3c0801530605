"""HTTP: the envelope, the refusal of whatever the protocol lacks, and the event stream."""

import json
import threading
import time
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.taskd import cards, moves, trails  # noqa: F401  (they fill the table of routes)
from tests.support.taskd.records import Records
from tests.support.taskd.routing import Query, find_route
from tests.support.taskd.rules import Refusal, require, unlisted_in_report

MAX_BODY = 2**20
EVENT_DELAY = 0.5  # the real board polls its own table, so no event is prompt
PING_INTERVAL = 15


class Taskd(ThreadingHTTPServer):
    """``refused`` has each request that is outside the protocol, and ``errors`` each that broke one of its rules."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.db, self.refused, self.errors = Records(), [], []
        self.lock, self.ending = threading.Lock(), threading.Event()
        self.started = time.monotonic()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def end(self):
        self.ending.set()
        self.shutdown()
        self.server_close()

    def serve(self, meerkat):
        """Make this the board of a test's ``meerkat`` command."""
        meerkat.env |= {"TASKD_URL": self.url, "TASKD_NO_AUTOSTART": "1"}
        return meerkat

    def task(self, ref):
        with self.lock:
            return self.db.wire(self.db.task(ref))

    def status_of(self, ref):
        return self.task(ref)["status"]

    def reviews_of(self, ref):
        with self.lock:
            return [self.db.wire(task) for task in self.db.tasks.values() if task["review_of"] == ref]


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        path, query = url.path.rstrip("/"), Query(parse_qs(url.query, keep_blank_values=True))
        try:
            body = self.read_body()
            if (self.command, path) == ("GET", "/api/v1/events"):
                return self.stream(query)
            with self.server.lock:
                status, text = 200, json.dumps({"ok": True, "data": self.answer(path, query, body)})
        except Refusal as refusal:
            self.server.errors.append((refusal.code, f"{self.command} {self.path}: {refusal}"))
            status, text = refusal.http, json.dumps({"ok": False, "error": refusal.wire()})
        except Exception:
            self.server.refused.append(traceback.format_exc())
            failure = Refusal("VALIDATION_FAILED", "the stand-in broke", http=500)
            status, text = 500, json.dumps({"ok": False, "error": failure.wire()})
        with suppress(ConnectionError):
            self.begin(status, "application/json", length=len(text))
            self.wfile.write(text.encode())
        return None

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def read_body(self):
        length = int(self.headers.get("content-length", 0))
        content = self.rfile.read(length)
        require(length <= MAX_BODY, "the body is too large", http=413)
        with suppress(ValueError):
            if isinstance(body := json.loads(content or "{}"), dict):
                return body
        raise Refusal("VALIDATION_FAILED", "the body is no JSON object")

    def answer(self, path, query, body):
        db = self.server.db
        if (self.command, path) == ("GET", "/health"):
            self.forbid("parameters", query.keys())
            uptime = int((time.monotonic() - self.server.started) * 1000)
            return {"status": "ok", "stage": "taskd", "version": "0.1.0", "uptimeMs": uptime, "revision": db.revision}
        if not (found := find_route(self.command, path)):
            self.server.refused.append(f"{self.command} {path}: no such route")
            raise Refusal("NOT_FOUND", "no such route", method=self.command, path=path)
        route, refs = found
        given, misplaced = (query, body) if self.command == "GET" else (body, query)
        self.forbid("inputs", (given.keys() - route.inputs) | misplaced.keys())
        self.forbid("report fields", unlisted_in_report(body.get("report")))
        self.forbid("nulls", [name for name, value in body.items() if value is None])
        return route.handler(db, self.caller(), given, *map(unquote, refs))

    def forbid(self, what, names):
        if names:
            self.server.refused.append(f"{self.command} {urlsplit(self.path).path}: {what} {sorted(names)}")
            raise Refusal("VALIDATION_FAILED", f"the protocol has no such {what}: {sorted(names)}")

    def caller(self):
        """Its kind is what this request says, whatever the name was first known as."""
        try:
            named = json.loads(self.headers.get("x-taskctl-actor", ""))
            name, kind = named["id"], named["kind"].strip() or "human"
        except (ValueError, KeyError, TypeError, AttributeError):
            name, kind = "local", "human"
        if self.command == "GET":
            return None
        return self.server.db.actor(name, kind) | {"kind": kind}

    def stream(self, query):
        db = self.server.db
        self.forbid("parameters", query.keys() - {"after"})
        cursor, pinged = query.number("after", self.headers.get("last-event-id", db.revision)), time.monotonic()
        with suppress(ConnectionError):
            self.begin(200, "text/event-stream")
            self.wfile.write(f"retry: 3000\n\n: connected revision={db.revision}\n\n".encode())
            while not self.server.ending.wait(EVENT_DELAY):
                with self.server.lock:
                    rows = [row for row in db.activities if row["revision"] > cursor]
                for row in rows:
                    cursor = row["revision"]
                    if row["event"] != "task_heartbeat":
                        self.wfile.write(f"id: {cursor}\ndata: {json.dumps(row)}\n\n".encode())
                if time.monotonic() - pinged >= PING_INTERVAL:
                    pinged = time.monotonic()
                    self.wfile.write(f": ping {int(time.time() * 1000)}\n\n".encode())
            self.wfile.write(b'event: shutdown\ndata: {"reason":"server_shutdown"}\n\n')

    def begin(self, status, kind, length=None):
        self.send_response(status)
        self.send_header("content-type", f"{kind}; charset=utf-8")
        self.send_header("cache-control", "no-store")
        if length is not None:
            self.send_header("content-length", str(length))
        self.end_headers()

    def log_message(self, *arguments):
        pass
