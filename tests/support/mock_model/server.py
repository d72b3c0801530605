"""The HTTP server, which plays the script and keeps the record."""

from __future__ import annotations

import json
import select
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from tests.support.mock_model.failures import STREAM_FAILURES, Failure, error_response
from tests.support.mock_model.script import Json, Reply, read_script, shell_call, tool_call, tool_names
from tests.support.mock_model.wire import APIS, SUBSCRIPTION_HEADERS, anthropic_message


class MockModel(ThreadingHTTPServer):
    """The server. As a context manager it serves from a background thread."""

    def __init__(self, fail: str | None = None) -> None:
        self.stopping = threading.Event()
        self.requests: list[Json] = []
        self.answers = 0
        self.delay = 0.0
        self.subscription = False
        self.rewrite: Callable[[str], str] = str
        self._fail = Failure.parse(fail) if fail else None
        self._lock = threading.Lock()
        self._failed: Counter[str] = Counter()
        super().__init__(("127.0.0.1", 0), Handler)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}"

    def __enter__(self) -> MockModel:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def record(self, method: str, path: str, body: Json | None = None) -> None:
        self.requests.append({"method": method, "path": path, "body": body})

    def count_answer(self) -> None:
        with self._lock:
            self.answers += 1

    def decide(self, body: Json) -> Reply | Failure:
        """Play the script up to its first unanswered step."""
        if self._fail and self._due("every request", self._fail):
            return self._fail
        if not tool_names(body):  # a side request, such as for a session title
            return Reply("Mock session")
        steps, answered = read_script(body, self.rewrite)
        for index, (verb, rest) in enumerate(steps):
            if verb == "SAY":
                return Reply(rest)
            if verb == "FAIL":
                failure = Failure.parse(rest)
                if not answered and self._due(repr((steps, index)), failure):
                    return failure
            elif answered:
                answered -= 1
            elif verb == "RUN":
                return shell_call(body, rest)
            else:
                name, _, arguments = rest.partition(" ")
                return tool_call(body, name, json.loads(arguments or "{}"))
        return Reply()

    def _due(self, key: str, failure: Failure) -> bool:
        with self._lock:
            self._failed[key] += 1
            return failure.times is None or self._failed[key] <= failure.times


class Handler(BaseHTTPRequestHandler):
    server: MockModel

    def log_message(self, format: str, *args: Any) -> None:
        """Keep stderr quiet; ``requests`` is the record."""

    def handle(self) -> None:
        with suppress(ConnectionError):  # tests kill clients mid-request
            super().handle()

    def refuse(self) -> None:
        self.server.record(self.command, self.path)
        self.send_json(404, {"error": {"type": "not_found_error", "message": "Not served by the mock."}})

    do_GET = do_HEAD = do_CONNECT = refuse

    def do_POST(self) -> None:
        api = urlsplit(self.path).path.rsplit("/", 1)[-1]
        gemini_model, _, call = api.partition(":")
        in_path = (
            {"model": gemini_model, "stream": call.startswith("stream")} if call.endswith("enerateContent") else {}
        )
        api = "gemini" if in_path else api
        try:
            raw = self.rfile.read(max(0, int(self.headers.get("content-length", 0))))
            if api not in APIS:
                self.refuse()
                return
            body = json.loads(raw) | in_path
            self.server.record("POST", self.path, body)
            outcome = self.server.decide(body)
        except (ValueError, TypeError, AttributeError) as error:
            self.send_json(400, {"error": {"type": "invalid_request_error", "message": f"mock: {error}"}})
            return
        model = body.get("model", "mock")
        if isinstance(outcome, Reply):
            if self.server.delay and select.select([self.connection], [], [], self.server.delay)[0]:
                return
            self.server.count_answer()
            self.send_reply(api, list(APIS[api](model, outcome)), bool(body.get("stream")))
        elif outcome.kind not in STREAM_FAILURES:
            self.send_json(*error_response(api, outcome))
        else:
            if outcome.kind != "hang" and body.get("stream"):
                self.send_events([next(APIS[api](model, Reply()))])
            if outcome.kind != "drop":
                self.server.stopping.wait()

    def send_reply(self, api: str, events: list[Json], stream: bool) -> None:
        if stream:
            self.send_events(events)
            self.wfile.write(b"data: [DONE]\n\n" * (api == "completions"))
        elif api == "gemini":
            self.send_json(200, events[0])
        elif api == "messages":  # claude asks again without streaming after a broken stream
            self.send_json(200, anthropic_message(events))
        else:
            self.send_json(400, {"error": {"type": "invalid_request_error", "message": "mock: set stream=true"}})

    def send_events(self, events: list[Json]) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        for header in SUBSCRIPTION_HEADERS.items() if self.server.subscription else ():
            self.send_header(*header)
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def send_json(self, status: int, body: Json, headers: dict[str, str] | None = None) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)
