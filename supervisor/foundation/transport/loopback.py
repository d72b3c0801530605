"""Plain HTTP to a board on this machine, where no proxy, certificate or redirect is involved.

A card takes about fifteen requests. Through httpx they were nearly half of the supervisor's work, and importing it a
fifth of each command's.
"""

import asyncio
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import h11

from supervisor.foundation.transport.errors import broken, timed_out, unreachable

KEEP_SECONDS = 4  # taskd closes an idle connection after five


@dataclass
class _Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    protocol: h11.Connection = field(default_factory=lambda: h11.Connection(h11.CLIENT))
    used_at: float = 0

    async def exchange(self, request: h11.Request, content: bytes) -> tuple[int, bytes]:
        events = (request, h11.Data(content), h11.EndOfMessage())
        self.writer.write(b"".join(self.protocol.send(event) or b"" for event in events))
        status, body = 0, bytearray()
        while not isinstance(event := self.protocol.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                self.protocol.receive_data(await self.reader.read(2**18))
            elif isinstance(event, h11.Response):
                status = event.status_code
            elif isinstance(event, h11.Data):
                body += event.data
        return status, bytes(body)


class Loopback:
    def __init__(self, url: str) -> None:
        self.is_closed = False
        self._url, self._parts = url, urlsplit(url)
        self._idle: list[_Connection] = []

    async def __aenter__(self) -> "Loopback":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.is_closed = True
        while self._idle:
            self._idle.pop().writer.close()

    async def exchange(
        self, method: str, target: str, headers: Mapping[str, str], content: bytes, timeout: float
    ) -> tuple[int, bytes]:
        fields = {"host": self._parts.netloc, "content-length": str(len(content)), **headers}
        connection = None
        try:
            async with asyncio.timeout(timeout):
                connection = await self._connection()
                request = h11.Request(method=method, target=self._parts.path + target, headers=list(fields.items()))
                answer = await connection.exchange(request, content)
            if connection.protocol.their_state is h11.DONE and not self.is_closed:
                connection.protocol.start_next_cycle()
                connection.used_at = time.monotonic()
                self._idle.append(connection)
                connection = None
            return answer
        except TimeoutError:
            raise timed_out(self._url) from None
        except (OSError, h11.ProtocolError) as error:
            # Not h11's words, which may quote a header, and so the token.
            raise broken(self._url, getattr(error, "strerror", None) or "no whole answer came") from None
        finally:
            if connection:
                connection.writer.transport.abort()

    async def _connection(self) -> _Connection:
        while self._idle:
            connection = self._idle.pop()
            is_open = not (connection.reader.at_eof() or connection.writer.is_closing())
            if is_open and time.monotonic() - connection.used_at < KEEP_SECONDS:
                return connection
            connection.writer.close()
        try:
            return _Connection(*await asyncio.open_connection(self._parts.hostname, self._parts.port or 80))
        except OSError as error:
            raise unreachable(self._url, os.strerror(error.errno) if error.errno else "nothing listens there") from None
