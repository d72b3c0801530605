"""The real board in this process, and the wire to it."""

import httpx

from supervisor.board.app import BoardApp
from supervisor.board.store.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.client import Address, BoardClient
from supervisor.foundation.transport.events import BoardEvent
from tests.loop.simulation.scheduling import complete, pause

ADDRESS = Address("http://board.invalid", "token", is_ours=True)
WORKER = "Worker"
PROJECT = "shop"


def client_over(transport, actor):
    return BoardClient(httpx.AsyncClient(transport=transport, trust_env=False), ADDRESS, actor)


class Board(httpx.AsyncBaseTransport):
    def __init__(self, file):
        self.store = Store(file)
        self.store.db.execute("PRAGMA synchronous = OFF")
        self.app = BoardApp(self.store, [ADDRESS.token])
        self.human = client_over(self, Actor("human", "owner"))

    async def handle_async_request(self, request):
        scope = {
            "type": "http",
            "method": request.method,
            "path": request.url.path,
            "query_string": request.url.query,
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
        }
        messages = []

        async def receive():
            return {"type": "http.request", "body": request.content}

        async def send(message):
            messages.append(message)

        await self.app(scope, receive, send)
        head, body = messages
        return httpx.Response(head["status"], content=body["body"])

    def card(self, ref) -> Card:
        return complete(self.human.card(ref))

    def cards(self):
        return complete(self.human.cards())

    def revision(self):
        return self.store.activities.revision()

    def events_after(self, revision):
        return [BoardEvent(row["event"], row["task_id"]) for row in self.store.activities.after(revision, 10_000)]


class Wire(httpx.AsyncBaseTransport):
    """One supervisor's way to the board. Anything may happen before a request arrives, and before its answer does."""

    def __init__(self, host, board, promises):
        self.host, self.board, self.promises = host, board, promises
        self.is_cut = False
        self.answers_to_lose = set()

    async def handle_async_request(self, request):
        await pause()
        self.host.effect()
        if self.is_cut:
            raise httpx.ConnectError("no route")
        write = _write_of(request)
        before = self.board.card(request.url.path.split("/")[4]) if write in self.promises.WATCHED_WRITES else None
        response = await self.board.handle_async_request(request)
        assert response.status_code != 500, response.text
        if before and response.is_success:
            self.promises.note_write(self.host.name, write, before, request)
        self.host.effect()
        await pause()
        if self.is_cut or write in self.answers_to_lose:
            self.answers_to_lose.discard(write)
            raise httpx.ReadError("connection reset")
        return response


def _write_of(request):
    return {"POST": request.url.path.rpartition("/")[2], "PATCH": "mark"}.get(request.method)
