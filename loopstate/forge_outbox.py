"""The outbox's other half: what we mean to write to a forge, kept until the forge has it."""

import json
import sqlite3
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

_OURS = "outbox WHERE destination = 'forge'"


class ForgeErrand(StrEnum):
    PUBLISH = auto()  # push the card's work, and open or update its pull request
    MERGE = auto()
    REPLY = auto()
    CLOSE = auto()
    DELETE_BRANCH = auto()
    STATUS = auto()  # post or edit an issue's status comment
    WITHDRAW = auto()  # delete that comment
    CLOSE_ISSUE = auto()


@dataclass(frozen=True)
class ForgeIntent:
    errand: ForgeErrand
    project: str
    key: str  # of the pull request or the issue
    content: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ForgeOutbox:
    db: sqlite3.Connection

    def add(self, intent: ForgeIntent) -> None:
        """One that is waiting already is not added again."""
        if intent not in self.intents().values():
            insert = "INSERT INTO outbox (destination, card_id, body) VALUES ('forge', ?, ?)"
            self.db.execute(insert, (intent.key, json.dumps(vars(intent))))

    def intents(self) -> dict[int, ForgeIntent]:
        """By their ids, oldest first."""
        rows = [(row[0], json.loads(row[1])) for row in self.db.execute(f"SELECT id, body FROM {_OURS} ORDER BY id")]
        return {number: ForgeIntent(**{**body, "errand": ForgeErrand(body["errand"])}) for number, body in rows}

    def errands_of(self, key: str) -> set[ForgeErrand]:
        rows = self.db.execute(f"SELECT json_extract(body, '$.errand') FROM {_OURS} AND card_id = ?", (key,))
        return {ForgeErrand(errand) for (errand,) in rows}

    def remove(self, number: int) -> None:
        self.db.execute("DELETE FROM outbox WHERE id = ?", (number,))
