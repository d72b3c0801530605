"""The board's routes, as the rest of Meerkat calls them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from supervisor.foundation.card import Card
from supervisor.foundation.digest import Digest
from supervisor.foundation.search import Search
from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.errors import BoardError, BoardUnavailable
from supervisor.foundation.transport.http import http_for, request_json
from supervisor.foundation.vocabulary import API_BASE, BY_URGENCY, Json, Status

if TYPE_CHECKING:
    import httpx

    from supervisor.foundation.transport.loopback import Loopback

PAGE_SIZE = 200
PAGE_OVERLAP = 40
MOST_IDS = 20_000  # that fit in one request


@dataclass(frozen=True)
class Address:
    url: str
    token: str | None = field(default=None, repr=False)
    is_ours: bool = False  # the embedded board of this config root
    health: Json = field(default_factory=dict)


@dataclass
class BoardClient:
    http: "Loopback | httpx.AsyncClient"
    address: Address
    actor: Actor

    def headers(self, actor: Actor | None = None) -> dict[str, str]:
        bearer = {"Authorization": f"Bearer {self.address.token}"} if self.address.token else {}
        return {**(actor or self.actor).header(), **bearer}

    async def get(self, path: str, **query: object) -> Json:
        url = self.address.url
        return await request_json(self.http, "GET", url, API_BASE + path, headers=self.headers(), query=query)

    async def send(self, method: str, path: str, body: Json, actor: Actor | None = None) -> Json:
        url = self.address.url
        return await request_json(self.http, method, url, API_BASE + path, headers=self.headers(actor), body=body)

    async def projects(self) -> list[Json]:
        return self._rows(await self.get("/projects", include_archived=True), "projects")

    async def ensure_project(self, project: str, name: str, prefix: str) -> Json:
        answer = await self.send("PUT", f"/projects/{_segment(project)}", {"name": name, "meta": {"prefix": prefix}})
        return dict(answer.get("project") or {})

    async def cards(self, statuses: Sequence[str] = (), **filters: str) -> list[Card]:
        """Cards leave the list while it is read, and the rest move up. So the pages overlap."""
        found: dict[str, Card] = {}
        for offset in count(0, PAGE_SIZE - PAGE_OVERLAP):
            answer = await self.get(
                "/tasks", status=list(map(str, statuses)), limit=PAGE_SIZE, offset=offset, **filters
            )
            page = [Card.from_wire(task) for task in self._rows(answer, "tasks")]
            known = len(found)
            found.update((card.id, card) for card in page)
            if len(page) < PAGE_SIZE or len(found) == known:
                break
        return list(found.values())

    async def digest(self, limit: int | None, offset: int = 0, search: Search | None = None) -> Digest:
        """Only the embedded board can count or search its cards without sending them all."""
        if not self.address.health.get("search" if search else "digest") or (search and len(search.ids) > MOST_IDS):
            cards = [card for card in await self.cards() if not search or card.type == "review" or search.finds(card)]
            return Digest.of(cards, limit, offset)
        if search:
            body = {"words": search.words, "project_id": search.project, "ids": list(search.ids)}
            answer = await self.send("POST", "/search", body | {"limit": limit, "offset": offset})
        else:
            answer = await self.get("/digest", limit=limit, offset=offset)
        digest = Digest.of(map(Card.from_wire, self._rows(answer, "tasks")))
        counts = {str(status): answer["counts"][status] for status in BY_URGENCY if status in answer["counts"]}
        return replace(digest, counts=counts)

    async def card(self, ref: str) -> Card | None:
        try:
            return Card.from_wire((await self.get(_task(ref))).get("task"))
        except BoardError as error:
            # An unknown route has this code too, and says nothing about the card.
            if error.code == "NOT_FOUND" and "path" not in error.details:
                return None
            raise

    async def stale_claims(self, agent: str) -> set[str]:
        """The board judges this by its own clock, so ours may be wrong."""
        rows = self._rows(await self.get("/tasks/candidates", assignee=agent, stale=True), "candidates")
        return {str(row.get("id")) for row in rows if str(row.get("reason")).startswith("stale")}

    async def create(self, fields: Json) -> Card:
        return await self._change("POST", "/tasks", fields)

    async def update(self, ref: str, fields: Json, actor: Actor | None = None) -> Card:
        return await self._change("PATCH", _task(ref), fields, actor)

    async def claim(self, card: Card, actor: Actor) -> Card:
        return await self._change("POST", _task(card.id, "claim"), {"if_version": card.version}, actor)

    async def heartbeat(self, ref: str, actor: Actor) -> Card:
        return await self._change("POST", _task(ref, "heartbeat"), {}, actor)

    async def move(self, card: Card, to: str, actor: Actor | None = None, **fields: object) -> Card:
        """A card that has changed meanwhile is a version conflict, though a board may first object to the move."""
        body = {"to": to, "if_version": card.version, **fields}
        try:
            return await self._change("POST", _task(card.id, "move"), body, actor)
        except BoardError as error:
            if error.code == "INVALID_TRANSITION" and (now := await self.card(card.id)) and now.version != card.version:
                raise BoardError("VERSION_CONFLICT", f"{card.identifier} has changed meanwhile.", error.http) from error
            raise

    async def cancel(self, card: Card) -> Card:
        try:
            return await self.move(card, Status.CANCELED)
        except BoardError as error:
            if (card.status, error.code) != (Status.IN_REVIEW, "INVALID_TRANSITION"):
                raise
            # Earlier boards cancel a card in review only by way of another status.
            return await self.move(await self.move(card, Status.BLOCKED), Status.CANCELED)

    async def deliver(self, card: Card, report: Json, actor: Actor) -> Card:
        body = {"report": report, "if_version": card.version}
        return await self._change("POST", _task(card.id, "deliver"), body, actor)

    async def reports(self, ref: str) -> list[Json]:
        return self._rows(await self.get(_task(ref, "reports")), "reports")

    async def latest_report(self, ref: str) -> Json | None:
        return max(await self.reports(ref), key=lambda report: int(report.get("round") or 0), default=None)

    async def comments(self, ref: str) -> list[Json]:
        """The newest 500, oldest first."""
        return self._rows(await self.get(_task(ref, "comments"), order="desc", limit=500), "comments")[::-1]

    async def comment(
        self, ref: str, body: str, *, kind: str = "note", refs: Sequence[str] = (), actor: Actor | None = None
    ) -> None:
        await self.send("POST", _task(ref, "comments"), {"body": body, "kind": kind, "refs": list(refs)}, actor)

    async def comment_once(
        self, ref: str, body: str, key: str, *, kind: str = "note", actor: Actor | None = None
    ) -> None:
        """A comment has no idempotency key, so ours carry one among their references."""
        if not any(key in (comment.get("refs") or ()) for comment in await self.comments(ref)):
            await self.comment(ref, body, kind=kind, refs=[key], actor=actor)

    async def predecessors(self, card_id: str) -> tuple[str, ...]:
        relations = self._rows(await self.get(_task(card_id, "relations")), "blocked_by")
        return tuple(str(relation["source"]) for relation in relations if relation.get("source"))

    async def predecessor_cards(self, card_id: str) -> list[Card]:
        return [card for before in await self.predecessors(card_id) if (card := await self.card(before))]

    async def add_predecessor(self, card: Card, predecessor: Card) -> None:
        await self.send("POST", _task(predecessor.id, "relations"), {"type": "blocks", "target": card.id})

    async def links_to_successors(self, card_id: str) -> list[Json]:
        return self._rows(await self.get(_task(card_id, "relations")), "blocks")

    async def remove_link(self, card_id: str, link: Json) -> None:
        await self.send("DELETE", _task(card_id, "relations", _segment(str(link["id"]))), {})

    async def put_session(self, ref: str, row: Json, actor: Actor) -> None:
        await self.send("POST", _task(ref, "sessions"), row, actor)

    async def running_sessions(self) -> list[Json]:
        return self._rows(await self.get("/sessions", status="running", limit=1000), "sessions")

    async def fail_session(self, ref: str, row_id: str) -> None:
        await self.send("POST", _task(ref, "sessions", _segment(row_id), "close"), {"status": "failed"})

    async def brief(self, ref: str) -> str:
        cards = self._rows(await self.send("POST", "/export", {"ref": ref}), "cards")
        return "".join(str(card.get("markdown", "")) for card in cards)

    async def _change(self, method: str, path: str, body: Json, actor: Actor | None = None) -> Card:
        return Card.from_wire((await self.send(method, path, body, actor)).get("task"))

    def _rows(self, answer: Json, key: str) -> list[Any]:
        """An answer without its list is an outage, never an empty board."""
        rows = answer.get(key)
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise BoardUnavailable(f"The board at {self.address.url} answered without its list of {key}.")
        return rows


@asynccontextmanager
async def open_client(address: Address, actor: Actor) -> AsyncIterator[BoardClient]:
    async with http_for(address.url) as http:
        yield BoardClient(http, address, actor)


def _segment(text: str) -> str:
    # A bare dot segment would be resolved away by the HTTP client.
    return quote(text, safe="", errors="replace") if text.strip(".") else text.replace(".", "%2E") or "%20"


def _task(ref: str, *rest: str) -> str:
    return "/".join(("/tasks", _segment(ref), *rest))
