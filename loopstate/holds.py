"""Holds: reasons for which nothing new starts, in some scope. They outlast a restart."""

import sqlite3
from dataclasses import asdict, dataclass

EVERYTHING = "all"
PAUSED = "paused"
SHORTAGE = "shortage"  # of disk or memory; it is seen anew at each pass, and never stored


@dataclass(frozen=True)
class Hold:
    scope: str  # EVERYTHING, "kind:NAME" or "project:NAME"
    cause: str  # a word, such as "paused"; one scope can be held for several causes
    reason: str  # for a person: why, and what ends it
    until: float | None = None

    def covers(self, project: str, kind: str) -> bool:
        return self.scope in (EVERYTHING, f"project:{project}", f"kind:{kind}")


@dataclass(frozen=True)
class Holds:
    db: sqlite3.Connection

    def all(self) -> list[Hold]:
        return [Hold(**row) for row in self.db.execute("SELECT * FROM holds ORDER BY scope, cause")]

    def place(self, hold: Hold) -> None:
        self.db.execute("INSERT OR REPLACE INTO holds VALUES (:scope, :cause, :reason, :until)", asdict(hold))

    def lift(self, hold: Hold) -> None:
        self.db.execute("DELETE FROM holds WHERE scope = ? AND cause = ?", (hold.scope, hold.cause))
