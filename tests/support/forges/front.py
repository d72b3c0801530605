"""A reverse proxy before a forge, where a test sees the calls, fails them, or acts between a write and its reply."""

from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.forges.serving import FRAMING, Response, Server


class Seen(NamedTuple):
    method: str
    path: str  # with the query
    status: int
    had_token: bool


class Front:
    """Git's requests pass through too. They are listed, but never made to fail."""

    def __init__(self, forge_url):
        self.requests = []
        self.fail_with = None  # (status, headers) or (status, headers, body), for every API call
        self.after_write = None  # called with no arguments, when the write is already in `requests`
        self._forge = urlsplit(forge_url).netloc
        self._server = Server(self._answer)
        self.url, self.end = self._server.url, self._server.end

    def _answer(self, request):
        is_api = request.target.startswith("/api/")
        failure = self.fail_with if is_api else None
        response = Response(*failure) if failure else self._pass_on(request)
        self.requests.append(Seen(request.method, request.target, response.status, "authorization" in request.headers))
        was_written = is_api and not failure and request.method != "GET" and response.status < 300
        if was_written and (callback := self.after_write):
            callback()
        return response

    def _pass_on(self, request):
        headers = {name: value for name, value in request.headers.items() if name not in FRAMING}
        with closing(HTTPConnection(self._forge, timeout=60)) as connection:
            connection.request(request.method, request.target, request.body or None, headers)
            reply = connection.getresponse()
            return Response(reply.status, dict(reply.getheaders()), reply.read())
