"""What was used, and when. A run can span two days, so its use is booked minute by minute as it is read."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

Grouping = Literal["project", "kind", "card"]

_GROUPS = {
    "project": "project",
    "kind": "kind",
    "card": "(SELECT identifier FROM jobs WHERE id = coalesce(subject, job_id))",
}
_TOTALS = """total(tokens), total(usd), total(tokens) FILTER (WHERE cost_usd IS NULL),
             total(usd) FILTER (WHERE is_estimate), total(usd) FILTER (WHERE is_notional)"""
_BOOKED = "spending JOIN runs ON runs.id = run_id"
TYPICAL_OF = 20


@dataclass(frozen=True)
class Spend:
    tokens: int = 0
    usd: float = 0
    unpriced_tokens: int = 0  # in `tokens`, and adding nothing to `usd`
    estimated_usd: float = 0  # in `usd`
    notional_usd: float = 0  # in `usd`

    @classmethod
    def of(cls, tokens: float, usd: float, unpriced: float, estimated: float, notional: float) -> "Spend":
        return cls(int(tokens), round(usd, 8), int(unpriced), round(estimated, 8), round(notional, 8))


@dataclass(frozen=True)
class Spending:
    db: sqlite3.Connection

    def book(self, run_id: str, tokens: int, usd: float, at: float) -> None:
        """Bring the run's bookings up to these totals. A final bill can be lower than the estimate before it."""
        query = "SELECT total(tokens), total(usd) FROM spending WHERE run_id = ?"
        booked_tokens, booked_usd = self.db.execute(query, (run_id,)).fetchone()
        if (tokens, round(usd, 10)) != (booked_tokens, round(booked_usd, 10)):
            self.db.execute(
                """INSERT INTO spending VALUES (?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET tokens = tokens + excluded.tokens, usd = usd + excluded.usd""",
                (run_id, int(at // 60) * 60, tokens - int(booked_tokens), usd - booked_usd),
            )

    def since(self, moment: float) -> Spend:
        return Spend.of(*self.db.execute(f"SELECT {_TOTALS} FROM {_BOOKED} WHERE minute >= ?", (moment,)).fetchone())

    def on_card(self, card_id: str) -> Spend:
        """All of its runs, in every lane and round."""
        return Spend.of(
            *self.db.execute(
                f"SELECT {_TOTALS} FROM {_BOOKED} WHERE job_id = :card OR subject = :card", {"card": card_id}
            ).fetchone()
        )

    def by(self, grouping: Grouping, start: float, end: float) -> dict[str, Spend]:
        query = f"SELECT {_GROUPS[grouping]}, {_TOTALS} FROM {_BOOKED} WHERE minute >= ? AND minute < ? GROUP BY 1"
        return {name: Spend.of(*totals) for name, *totals in self.db.execute(query, (start, end))}

    def by_minute(self, since: float) -> list[tuple[int, int, float]]:
        query = "SELECT minute, sum(tokens), total(usd) FROM spending WHERE minute > ? GROUP BY minute"
        return [(minute, tokens, usd) for minute, tokens, usd in self.db.execute(query, (since - 60,))]

    def typical_run(self) -> Spend:
        """The mean of the latest agent runs that succeeded."""
        tokens, usd = self.db.execute(
            """SELECT avg(tokens), avg(cost_usd) FROM (
                   SELECT input_tokens + cached_tokens + output_tokens AS tokens, cost_usd FROM runs
                   WHERE reading IS NOT NULL AND outcome = 'succeeded' ORDER BY rowid DESC LIMIT ?)""",
            (TYPICAL_OF,),
        ).fetchone()
        return Spend(int(tokens or 0), usd or 0)
