"""A function, served over HTTP on loopback."""

import json
import socket
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FRAMING = {"connection", "content-length", "transfer-encoding"}


@dataclass
class Request:
    method: str
    target: str  # the path and the query
    headers: dict  # names in lower case
    body: bytes


@dataclass
class Response:
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""

    @classmethod
    def of_json(cls, status, value, headers=()):
        return cls(status, {"content-type": "application/json", **dict(headers)}, json.dumps(value).encode())


class Server(ThreadingHTTPServer):
    """Calls ``answer(request)`` in a thread for each connection. What it raises fails the test, in ``end``."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.faults, self.connections = answer, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def end(self):
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        assert not self.faults, "\n".join(self.faults)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.append(self.connection)
        with suppress(ConnectionError, EOFError):  # tests kill their clients
            super().handle()

    def _serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self._body())
        try:
            response = self.server.answer(request)
        except Exception:
            self.server.faults.append(traceback.format_exc())
            response = Response(500)
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            if name.lower() not in FRAMING:
                self.send_header(name, value)
        self.send_header("content-length", len(response.body))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _body(self):
        if self.headers["transfer-encoding"] != "chunked":
            return self._exactly(int(self.headers["content-length"] or 0))
        chunks = []
        while chunk := self._exactly(int(self.rfile.readline() or b"0", 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def _exactly(self, size):
        if len(data := self.rfile.read(size)) < size:
            raise EOFError
        return data
