"""Alerts: one for each cause, kept until the notifier has taken it."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

REMEMBERED_SECONDS = 30 * 86_400


@dataclass(frozen=True)
class Alert:
    key: str  # the cause; a second alert with the same key is not sent
    type: str
    message: str
    card: str | None = None
    details: dict[str, Any] | None = None


@dataclass(frozen=True)
class Alerts:
    db: sqlite3.Connection

    def has(self, key: str) -> bool:
        return self.db.execute("SELECT 1 FROM alerts WHERE key = ?", (key,)).fetchone() is not None

    def add(self, alert: Alert, now: float, *, to_send: bool) -> None:
        self.db.execute("DELETE FROM alerts WHERE last_seen < ?", (now - REMEMBERED_SECONDS,))
        body = json.dumps(asdict(alert)) if to_send else None
        self.db.execute("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?)", (alert.key, now, now, body))

    def touch(self, keys: Iterable[str], now: float) -> None:
        """Remember causes that still hold."""
        self.db.executemany("UPDATE alerts SET last_seen = ? WHERE key = ?", [(now, key) for key in keys])

    def unsent(self) -> list[Alert]:
        rows = self.db.execute("SELECT unsent FROM alerts WHERE unsent IS NOT NULL ORDER BY first_seen")
        return [Alert(**json.loads(row["unsent"])) for row in rows]

    def mark_sent(self, alert: Alert) -> None:
        self.db.execute("UPDATE alerts SET unsent = NULL WHERE key = ?", (alert.key,))
