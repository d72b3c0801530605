"""A way to a board that a test can break: it goes down, answers nonsense, refuses, or loses an answer."""

import http.client
import json
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

BAD_ANSWERS = {
    "html": (200, b"<html>Sign in to the network</html>", 0),
    "half a body": (200, b'{"ok": true, "data": {"tasks": [', 100),
    "401": (401, b'{"ok": false, "error": {"code": "VALIDATION_FAILED", "details": {"reason": "bad_token"}}}', 0),
    "503": (503, b'{"ok": false, "error": {"code": "DB_BUSY", "message": "Busy."}}', 0),
}
REFUSAL = "This request is not welcome."


class Relay(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = urlsplit(target).netloc
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.fault = None  # "down", or a key of BAD_ANSWERS
        self.answers_to_lose = []  # ends of paths; each is passed on once, and its answer dropped
        self.before_request = lambda path: None  # the request waits until this has returned
        self.refuses = lambda path: False  # True answers that request with REFUSAL, as a board's own error
        self.streams = []
        self.stops_at = lambda moment, write: False  # asked "before" and "after" each write; True drops it there
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def fail(self, fault):
        self.fault = fault
        for connection in self.streams:
            with suppress(OSError):
                connection.shutdown(2)

    def end(self):
        self.fail("down")
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def relay(self):
        relay, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        with suppress(OSError, http.client.HTTPException), closing(http.client.HTTPConnection(relay.target)) as board:
            if relay.fault in BAD_ANSWERS:
                status, text, missing = BAD_ANSWERS[relay.fault]
                self.answer(status, [("content-length", len(text) + missing)], [text])
            if relay.fault:
                return
            relay.before_request(self.path)
            if relay.refuses(self.path):
                text = json.dumps({"ok": False, "error": {"code": "VALIDATION_FAILED", "message": REFUSAL}}).encode()
                self.answer(400, [("content-type", "application/json"), ("content-length", len(text))], [text])
                return
            write = None if self.command == "GET" or self.path.endswith("/export") else (self.path, body)
            if write and relay.stops_at("before", write):
                return
            board.request(self.command, self.path, body, dict(self.headers))
            if self.path.endswith("/events"):
                relay.streams.append(board.sock)
            answer = board.getresponse()
            if write and relay.stops_at("after", write):
                return
            lost = next((end for end in relay.answers_to_lose if self.path.endswith(end)), None)
            if lost and self.command != "GET":
                relay.answers_to_lose.remove(lost)
                return
            self.answer(answer.status, [("content-type", answer.getheader("content-type"))], iter(answer.read1, b""))
        return

    do_GET = do_POST = do_PATCH = do_PUT = relay

    def answer(self, status, headers, chunks):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)
