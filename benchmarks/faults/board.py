"""The campaign's own requests to the board. Each raises ``httpx.TransportError`` while the board is away."""

from dataclasses import dataclass
from typing import Any

import httpx

from benchmarks.faults.tally import Card

PAGE = 200


@dataclass(frozen=True)
class Board:
    http: httpx.Client

    def add_project(self, name: str) -> None:
        self._ask("PUT", f"/projects/{name}", json={"name": name})

    def add_card(self, project: str, number: int) -> str:
        card = {"project_id": project, "title": f"Card {number}", "idem": f"card-{number}"}
        return str(self._ask("POST", "/tasks", json=card)["task"]["identifier"])

    def has_open_cards(self) -> bool:
        return bool(self._ask("GET", "/tasks", params={"status": ["todo", "in_progress"], "limit": 1})["tasks"])

    def cards(self) -> dict[str, Card]:
        cards: dict[str, Card] = {}
        while page := self._ask("GET", "/tasks", params={"limit": PAGE, "offset": len(cards)})["tasks"]:
            for task in page:
                reports = self._ask("GET", f"/tasks/{task['id']}/reports")["reports"]
                cards[task["identifier"]] = Card(task["status"], len(reports))
        return cards

    def _ask(self, method: str, path: str, **request: Any) -> Any:
        answer = self.http.request(method, f"/api/v1{path}", **request).json()
        if not answer["ok"]:
            raise RuntimeError(f"The board refused {method} {path}: {answer['error']}")
        return answer["data"]
