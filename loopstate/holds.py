"""Holds: reasons for which nothing new starts, in some scope. Those that are stored outlast a restart."""

import sqlite3
from dataclasses import asdict, dataclass

EVERYTHING = "all"
AGENTS = "agents"  # every kind, but no script

PAUSED = "paused"
AGENT_TROUBLE = "agent"  # a usage limit, a failed login or empty credit; it ends with one test run
FAILING = "failing"  # a project's cards fail alike
SHORTAGE = "shortage"  # of disk or memory


def kind_scope(kind: str) -> str:
    return f"kind:{kind}"


def project_scope(project: str) -> str:
    return f"project:{project}"


@dataclass(frozen=True)
class Hold:
    scope: str  # EVERYTHING, AGENTS, a kind's or a project's
    cause: str  # one scope can be held for several causes
    reason: str  # for a person: why, and what ends it
    until: float | None = None
    strikes: int = 0  # test runs that have failed
    remedy: str | None = None  # the command that ends it

    def covers(self, project: str, kind: str | None) -> bool:
        """``kind`` is None for work that needs no agent."""
        return self.scope in (EVERYTHING, project_scope(project), *((AGENTS, kind_scope(kind)) if kind else ()))

    def is_in_force(self, now: float) -> bool:
        return self.until is None or now < self.until


@dataclass(frozen=True)
class Holds:
    db: sqlite3.Connection

    def all(self) -> list[Hold]:
        return [Hold(**row) for row in self.db.execute("SELECT * FROM holds ORDER BY scope, cause")]

    def find(self, scope: str, cause: str) -> Hold | None:
        return next((hold for hold in self.all() if (hold.scope, hold.cause) == (scope, cause)), None)

    def place(self, hold: Hold) -> None:
        query = "INSERT OR REPLACE INTO holds VALUES (:scope, :cause, :reason, :until, :strikes, :remedy)"
        self.db.execute(query, asdict(hold))

    def lift(self, hold: Hold) -> None:
        self.db.execute("DELETE FROM holds WHERE scope = ? AND cause = ?", (hold.scope, hold.cause))

    def count_failure(self, project: str, card_id: str, signature: str) -> int:
        """How many different cards in a row have now failed this way."""
        self.db.execute("DELETE FROM failures WHERE project = ? AND signature != ?", (project, signature))
        self.db.execute("INSERT OR REPLACE INTO failures VALUES (?, ?, ?)", (project, card_id, signature))
        return int(self.db.execute("SELECT count(*) FROM failures WHERE project = ?", (project,)).fetchone()[0])

    def forget_failures(self, project: str) -> None:
        self.db.execute("DELETE FROM failures WHERE project = ?", (project,))
