"""The outbox: what we mean to tell the board, in order for each card, kept until the board has it."""

import json
import sqlite3
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

_OURS = "outbox WHERE destination = 'board'"


class Errand(StrEnum):
    SESSION = "session"
    COMMENT = "comment"
    DELIVER = "deliver"
    ASK = "ask"
    BLOCK = "block"


@dataclass(frozen=True)
class Intent:
    """It names the claim that it was made under, so that it can be dropped once that claim is gone."""

    errand: Errand
    card_id: str
    mark: str
    round: int
    actor_kind: str
    actor: str
    content: dict[str, Any]


@dataclass(frozen=True)
class Letter:
    id: int
    intent: Intent
    refusal: str | None  # the board's last word on it, if that was no


@dataclass(frozen=True)
class Outbox:
    db: sqlite3.Connection

    def add(self, intent: Intent) -> None:
        self.db.execute("INSERT INTO outbox (card_id, body) VALUES (?, ?)", (intent.card_id, json.dumps(vars(intent))))

    def letters(self) -> list[Letter]:
        letters = []
        for row in self.db.execute(f"SELECT * FROM {_OURS} ORDER BY id"):
            fields = json.loads(row["body"])
            letters.append(Letter(row["id"], Intent(**{**fields, "errand": Errand(fields["errand"])}), row["refusal"]))
        return letters

    def card_ids(self) -> set[str]:
        return {row["card_id"] for row in self.db.execute(f"SELECT card_id FROM {_OURS}")}

    def has(self, card_id: str) -> bool:
        return self.db.execute(f"SELECT 1 FROM {_OURS} AND card_id = ?", (card_id,)).fetchone() is not None

    def has_mail(self) -> bool:
        """A refusal holds its card's later letters too, so those do not count."""
        query = f"SELECT 1 FROM {_OURS} AND card_id NOT IN (SELECT card_id FROM outbox WHERE refusal IS NOT NULL)"
        return self.db.execute(query).fetchone() is not None

    def remove(self, letter: Letter) -> None:
        self.db.execute("DELETE FROM outbox WHERE id = ?", (letter.id,))

    def refuse(self, letter: Letter, refusal: str) -> None:
        self.db.execute("UPDATE outbox SET refusal = ? WHERE id = ?", (refusal, letter.id))
