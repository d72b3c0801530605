"""A scripted stand-in for a model API, for driving real coding-agent CLIs in tests.

    with MockModel() as mock:
        subprocess.run([...], env={"ANTHROPIC_BASE_URL": mock.url, ...})

It listens on a free port of 127.0.0.1, takes any API key, and speaks Anthropic
Messages (claude, pi) and OpenAI Responses (codex).

The script is the newest user message that has one of these lines. Steps are
played in order, and other lines are ignored:

    RUN: <command>        call the client's shell tool (one call per line)
    CALL: <tool> <json>   call the named tool with these arguments
    FAIL: <spec>          fail the request that reaches this step
    SAY: <text>           the final answer (default: "Done.")

Give a resumed session a script of its own, if only a SAY line; otherwise the
earlier script carries on from its first unanswered step.

A failure spec is ``KIND [times=N] [retry-after=SECONDS]``. Without ``times`` it
fails for ever. ``MockModel(fail=SPEC)`` applies it to all requests. KIND is one of:

    400, 401, 429, 500, 529   that status, with the API's usual error body
    limit                     429: a subscription's usage window is used up
    quota                     the account is out of credit
    hang                      read the request and never answer
    stall                     start the stream, then go silent
    drop                      start the stream, then close the connection

Every answer reports the same usage, so that sums can be checked by eye: 1000
uncached input tokens, 200 cached input tokens and 50 output tokens.

With ``mock.delay`` the model takes that many seconds to answer, and a client that
hangs up in that time gets no answer. With ``mock.subscription`` answers carry the
headers of a subscription's usage window. ``mock.rewrite`` changes each message
before it is read as a script, so that two models can answer one card differently.

``mock.requests`` lists each request, without headers, and ``mock.answers`` counts
those that a model would have billed. The server never opens a connection itself;
used as HTTPS_PROXY, it logs and refuses.
"""

from __future__ import annotations

import json
import re
import select
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 200, 50
DEFAULT_RESET_S = 3600
STEP = re.compile(r"^[ \t]*(RUN|CALL|FAIL|SAY):[ \t]*(.+?)[ \t\r]*$", re.MULTILINE)

# Shell tool name -> the argument that holds the command.
SHELL_TOOLS = {"Bash": "command", "bash": "command", "exec_command": "cmd"}

# Failure kind -> (status, error type, message).
ANTHROPIC_ERRORS = {
    "400": (400, "invalid_request_error", "The request is not valid."),
    "401": (401, "authentication_error", "invalid x-api-key"),
    "429": (429, "rate_limit_error", "This request would exceed your rate limit."),
    "500": (500, "api_error", "Internal server error"),
    "529": (529, "overloaded_error", "Overloaded"),
    "limit": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
    "quota": (400, "invalid_request_error", "Your credit balance is too low to access the API."),
}
OPENAI_ERRORS = {
    "400": (400, "invalid_request_error", "The request is not valid."),
    "401": (401, "invalid_api_key", "Incorrect API key provided."),
    "429": (429, "rate_limit_exceeded", "Rate limit reached for requests."),
    "500": (500, "server_error", "The server had an error."),
    "529": (503, "server_is_overloaded", "The server is overloaded."),
    "limit": (429, "usage_limit_reached", "The usage limit has been reached"),
    "quota": (429, "insufficient_quota", "You exceeded your current quota."),
}
STREAM_FAILURES = ("hang", "stall", "drop")
SUBSCRIPTION_HEADERS = {
    "anthropic-ratelimit-unified-status": "allowed",
    "anthropic-ratelimit-unified-representative-claim": "five_hour",
    "x-codex-primary-used-percent": "10",
    "x-codex-primary-window-minutes": "300",
}


@dataclass(frozen=True)
class Failure:
    kind: str
    times: int | None = None
    retry_after: int | None = None

    @classmethod
    def parse(cls, spec: str) -> Failure:
        kind, *words = spec.split() or [""]
        if kind not in ANTHROPIC_ERRORS and kind not in STREAM_FAILURES:
            raise ValueError(f"unknown failure kind {kind!r}")
        options: dict[str, int] = {}
        for word in words:
            name, _, value = word.partition("=")
            if name not in ("times", "retry-after") or not value.isdecimal():
                raise ValueError(f"bad failure option {word!r}")
            options[name] = int(value)
        return cls(kind, options.get("times"), options.get("retry-after"))


@dataclass(frozen=True)
class Reply:
    """A tool call when ``tool`` is set, else a final text."""

    text: str = "Done."
    tool: str | None = None
    arguments: Json = field(default_factory=dict)
    source: str | None = None  # free-form input in place of arguments (Responses only)


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


# --- Reading a request ---------------------------------------------------------


def read_script(body: Json, rewrite: Callable[[str], str]) -> tuple[list[tuple[str, str]], int]:
    """Return the newest script and how many tool results have followed it."""
    messages = body.get("messages") or body.get("input") or []
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    steps: list[tuple[str, str]] = []
    results = 0
    for message in messages:
        if str(message.get("type")).endswith("_call_output"):
            results += 1
        elif message.get("role") == "user":
            content = message.get("content") or []
            for block in [{"text": content}] if isinstance(content, str) else content:
                if block.get("type") == "tool_result":
                    results += 1
                elif found := STEP.findall(rewrite(block.get("text", ""))):
                    steps, results = found, 0
    return steps, results


def tool_names(body: Json) -> list[str]:
    """Name the tools on offer. Codex lists them in input items, inside namespaces."""
    names = []
    holders = [body, *(item for item in body.get("input") or [] if isinstance(item, dict))]
    for holder in holders:
        for tool in holder.get("tools") or []:
            names += [each.get("name", "") for each in tool.get("tools") or [tool]]
    return names


def tool_call(body: Json, name: str, arguments: Json) -> Reply:
    """Call a tool directly or, in codex's code mode, through its JavaScript ``exec`` tool."""
    names = tool_names(body)
    if name not in names and "exec" in names:
        return Reply(tool="exec", source=f"text(await tools.{name}({json.dumps(arguments)}));")
    return Reply(tool=name, arguments=arguments)


def shell_call(body: Json, command: str) -> Reply:
    for name in tool_names(body):
        if name in SHELL_TOOLS:
            return tool_call(body, name, {SHELL_TOOLS[name]: command})
        if name == "exec":
            return tool_call(body, "exec_command", {"cmd": command})
    return Reply("No shell tool was offered.")


# --- The two wire formats ------------------------------------------------------


def anthropic_events(model: str, reply: Reply) -> Iterator[Json]:
    usage = {
        "input_tokens": INPUT_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,  # as in the real API, the true count comes in message_delta
    }
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": reply.text}
    if reply.tool:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def responses_events(model: str, reply: Reply) -> Iterator[Json]:
    response = {"id": new_id("resp"), "object": "response", "created_at": int(time.time()), "model": model}
    yield {"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}
    item: Json
    empty: Json
    full: Json
    if reply.source:
        item = {"type": "custom_tool_call", "id": new_id("ctc"), "call_id": new_id("call"), "name": reply.tool}
        empty, full = {"input": ""}, {"input": reply.source}
        delta = {"type": "response.custom_tool_call_input.delta", "delta": reply.source}
    elif reply.tool:
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call"), "name": reply.tool}
        empty, full = {"arguments": ""}, {"arguments": arguments}
        delta = {"type": "response.function_call_arguments.delta", "delta": arguments}
    else:
        item = {"type": "message", "id": new_id("msg"), "role": "assistant"}
        empty = {"content": []}
        full = {"content": [{"type": "output_text", "text": reply.text, "annotations": []}]}
        delta = {"type": "response.output_text.delta", "delta": reply.text}
    done = {**item, **full, "status": "completed"}
    yield {"type": "response.output_item.added", "output_index": 0, "item": {**item, **empty}}
    yield {**delta, "item_id": item["id"], "output_index": 0, "content_index": 0}
    yield {"type": "response.output_item.done", "output_index": 0, "item": done}
    usage = {
        "input_tokens": INPUT_TOKENS + CACHED_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    yield {
        "type": "response.completed",
        "response": {**response, "status": "completed", "output": [done], "usage": usage},
    }


APIS: dict[str, Callable[[str, Reply], Iterator[Json]]] = {
    "messages": anthropic_events,
    "responses": responses_events,
}


def error_response(api: str, failure: Failure) -> tuple[int, Json, dict[str, str]]:
    """Return the status, body and headers for an HTTP-level failure."""
    headers = {} if failure.retry_after is None else {"retry-after": str(failure.retry_after)}
    resets_at = int(time.time()) + (failure.retry_after or DEFAULT_RESET_S)
    if api == "messages":
        status, kind, text = ANTHROPIC_ERRORS[failure.kind]
        if failure.kind == "limit":
            headers["anthropic-ratelimit-unified-status"] = "rejected"
            headers["anthropic-ratelimit-unified-representative-claim"] = "five_hour"
            headers["anthropic-ratelimit-unified-reset"] = str(resets_at)
        return status, {"type": "error", "error": {"type": kind, "message": text}}, headers
    status, kind, text = OPENAI_ERRORS[failure.kind]
    error: Json = {"type": kind, "code": kind, "message": text}
    if failure.kind == "limit":
        error.update(plan_type="plus", resets_at=resets_at)
    return status, {"error": error}, headers


# --- The server ----------------------------------------------------------------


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
        try:
            raw = self.rfile.read(max(0, int(self.headers.get("content-length", 0))))
            if api not in APIS:
                self.refuse()
                return
            body = json.loads(raw)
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
        elif api == "messages":  # claude asks again without streaming after a broken stream
            start, block_start, block_delta, _, end, _ = events
            message, block, delta = start["message"], block_start["content_block"], block_delta["delta"]
            block.update({"text": delta["text"]} if "text" in delta else {"input": json.loads(delta["partial_json"])})
            message["usage"].update(end["usage"])
            self.send_json(200, {**message, **end["delta"], "content": [block]})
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
