"""The ledger: every run, how it ended and what it used."""

import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import StrEnum

from loopstate.lifecycle.states import Lane, Phase
from loopstate.spending import Spending


class Outcome(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    STOPPED = "stopped"  # by us, so that it can resume
    LOST = "lost"  # its keeper died, or the machine did


@dataclass(frozen=True)
class Run:
    id: str
    job_id: str
    project: str
    lane: Lane
    phase: Phase
    kind: str  # an agent's kind, or "script" for anything that sh runs
    command: str
    started_at: float
    subject: str | None = None  # the card that a review, a landing or the director is about
    ended_at: float | None = None
    outcome: Outcome = Outcome.RUNNING
    exit_code: int | None = None
    cause: str | None = None
    conversation: str | None = None
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None  # None is "unpriced", which is not $0
    model: str | None = None
    is_estimate: bool = False  # the cost comes from the price table, and not from the agent
    is_notional: bool = False  # a subscription pays, so no such amount is billed
    read_offset: int = 0  # how much of the output the figures above cover
    reading: str | None = None  # the stream reader's state at that offset
    stream_format: str | None = None  # names the parser of an agent's output, which outlasts the agent's settings
    batch_size: int = 1  # how many cards a landing checks with it

    @property
    def is_agent(self) -> bool:
        return self.kind != "script"

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.cached_tokens + self.output_tokens


_COLUMNS = [field.name for field in fields(Run)]
_LIVE_SINCE = "(ended_at IS NULL OR ended_at >= ?)"


@dataclass(frozen=True)
class Ledger:
    db: sqlite3.Connection

    def open(self, run: Run, other_cards: Iterable[str] = ()) -> None:
        """The database refuses a second open run for one job. A batch's run is also listed under its other cards."""
        values = ", ".join(f":{column}" for column in _COLUMNS)
        self.db.execute(f"INSERT INTO runs ({', '.join(_COLUMNS)}) VALUES ({values})", vars(run))
        self.db.executemany("INSERT INTO batch_runs VALUES (?, ?)", [(card_id, run.id) for card_id in other_cards])

    def update(self, run: Run) -> None:
        """A run that has ended stays as it is, so a late or repeated write changes nothing."""
        changes = ", ".join(f"{column} = :{column}" for column in _COLUMNS)
        if self.db.execute(f"UPDATE runs SET {changes} WHERE id = :id AND ended_at IS NULL", vars(run)).rowcount:
            Spending(self.db).book(run.id, run.tokens, run.cost_usd or 0, run.ended_at or time.time())

    def discard(self, run: Run) -> None:
        """For a run that never started."""
        self.db.execute("DELETE FROM runs WHERE id = ? AND ended_at IS NULL", (run.id,))

    def record_sleep(self, began_at: float, seconds: float) -> None:
        self.db.execute("INSERT INTO sleeps VALUES (?, ?)", (began_at, seconds))

    def slept_since(self, moment: float) -> float:
        query = "SELECT total(min(seconds, began_at + seconds - :since)) FROM sleeps WHERE began_at + seconds > :since"
        return float(self.db.execute(query, {"since": moment}).fetchone()[0])

    def sleeps_since(self, moment: float) -> list[tuple[float, float]]:
        query = "SELECT began_at, seconds FROM sleeps WHERE began_at + seconds > ?"
        return [(began_at, seconds) for began_at, seconds in self.db.execute(query, (moment,))]

    def run(self, run_id: str) -> Run | None:
        return next(iter(self._select("id = ?", run_id)), None)

    def open_run(self, job_id: str) -> Run | None:
        return next(iter(self._select("job_id = ? AND ended_at IS NULL", job_id)), None)

    def open_runs(self) -> list[Run]:
        return self._select("ended_at IS NULL")

    def runs_since(self, moment: float, limit: int) -> list[Run]:
        """Those that were live at some time since then, the latest first."""
        return self._select(f"{_LIVE_SINCE} ORDER BY started_at DESC LIMIT ?", moment, limit)

    def cards_run_since(self, moment: float) -> list[str]:
        """The one that ran last comes first."""
        query = f"""SELECT coalesce(subject, job_id), group_concat(card_id, char(10)) FROM runs
                    LEFT JOIN batch_runs ON run_id = id WHERE lane != 'trial' AND {_LIVE_SINCE}
                    GROUP BY 1 ORDER BY max(started_at) DESC"""
        rows = self.db.execute(query, (moment,))
        return list(dict.fromkeys(each for card_id, others in rows for each in (card_id, *(others or "").splitlines())))

    def last_work_between(self, start: float, end: float) -> float | None:
        """When a run for a card's work or review last began or ended, among those that were live in that time."""
        # In parts, so that each reads only the end of an index.
        work = "FROM runs WHERE lane IN ('worker', 'researcher', 'reviewer') AND"
        query = f"""SELECT max(moment) FROM (
            SELECT max(ended_at) AS moment {work} ended_at BETWEEN :start AND :end
            UNION ALL SELECT started_at {work} started_at <= :end AND ended_at > :end
            UNION ALL SELECT started_at {work} started_at <= :end AND ended_at IS NULL)"""
        moment: float | None = self.db.execute(query, {"start": start, "end": end}).fetchone()[0]
        return moment

    def runs_of(self, job_id: str) -> list[Run]:
        return self._select("job_id = ? ORDER BY rowid", job_id)

    def runs_of_card(self, card_id: str) -> list[Run]:
        in_batch = "id IN (SELECT run_id FROM batch_runs WHERE card_id = ?)"
        return self._select(f"job_id = ? OR subject = ? OR {in_batch} ORDER BY rowid", card_id, card_id, card_id)

    def _select(self, where: str, *values: object) -> list[Run]:
        return [
            Run(**{**row, "lane": Lane(row["lane"]), "phase": Phase(row["phase"]), "outcome": Outcome(row["outcome"])})
            for row in self.db.execute(f"SELECT * FROM runs WHERE {where}", values)
        ]
