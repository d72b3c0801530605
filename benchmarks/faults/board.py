"""The campaign's own requests to the board. Each raises ``httpx.TransportError`` while the board is away."""

from dataclasses import dataclass
from typing import Any

import httpx

from benchmarks.faults.plan import Planned
from benchmarks.faults.tally import Card

PAGE = 200
OPEN_STATUSES = ("todo", "in_progress", "awaiting", "in_review", "blocked")


@dataclass(frozen=True)
class Board:
    http: httpx.Client

    def add_project(self, name: str) -> None:
        self._ask("PUT", f"/projects/{name}", json={"name": name})

    def add_to_backlog(self, card: Planned, number: int, after: str | None) -> str:
        fields = {"project_id": card.project, "title": f"Card {number}", "idem": f"card-{number}"}
        task = self._ask("POST", "/tasks", json=fields | {"status": "backlog", "acceptance_mode": card.mode})["task"]
        if after:
            self._ask("POST", f"/tasks/{after}/relations", json={"type": "blocks", "target": task["id"]})
        return str(task["identifier"])

    def queue(self, name: str) -> None:
        """Safe to repeat after a lost answer."""
        if (task := self._ask("GET", f"/tasks/{name}")["task"])["status"] == "backlog":
            self._ask("POST", f"/tasks/{name}/move", json={"to": "todo", "if_version": task["version"]})

    def open_cards(self) -> dict[str, Card]:
        return {task["identifier"]: Card(task["status"]) for task in self._tasks(status=OPEN_STATUSES)}

    def cards(self) -> dict[str, Card]:
        cards = {}
        for task in self._tasks():
            reports = [report["conclusion"] for report in self._ask("GET", f"/tasks/{task['id']}/reports")["reports"]]
            cards[task["identifier"]] = Card(task["status"], task["delivery_round"], reports)
        return cards

    def _tasks(self, **filters: Any) -> list[Any]:
        tasks: list[Any] = []
        while True:
            page = self._ask("GET", "/tasks", params={"limit": PAGE, "offset": len(tasks), **filters})["tasks"]
            tasks += page
            if len(page) < PAGE:
                return tasks

    def _ask(self, method: str, path: str, **request: Any) -> Any:
        answer = self.http.request(method, f"/api/v1{path}", **request).json()
        if not answer["ok"]:
            raise RuntimeError(f"The board refused {method} {path}: {answer['error']}")
        return answer["data"]
