import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from supervisor.foundation.loader import Flags, load_config


@pytest.fixture
def root(home):
    (home / ".meerkat-taskpanel").mkdir()
    return home / ".meerkat-taskpanel"


@pytest.fixture
def load(root):
    """Load the settings. Lower-case arguments are flags, and upper-case ones are the environment."""

    def load(**given):
        flags = Flags(**{name: str(value) for name, value in given.items() if name.islower()})
        environ = {name: str(value) for name, value in given.items() if name.isupper()}
        return load_config(flags, {**os.environ, **environ})

    return load


@pytest.fixture
def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Canned(ThreadingHTTPServer):
    """Stands in for a board that is not ours, or for a proxy. ``answer`` gives an envelope's data, or raw HTTP."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda path: {"status": "ok"}
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def says(self, status, body, kind="application/json", length=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"HTTP/1.0 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {length or len(body)}\r\n\r\n"
        self.answer = lambda path: head.encode() + body

    def end(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append(self)
        answer = self.server.answer(self.path)
        if isinstance(answer, dict):
            answer = b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"ok": True, "data": answer}).encode()
        self.wfile.write(answer)

    def do_POST(self):
        self.do_GET()


@pytest.fixture
def server():
    server = Canned()
    yield server
    server.end()
