"""A table of the pull requests, issues or schedules that we follow, each stored as one document."""

import json
import sqlite3
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from loopstate.lifecycle.table import typed


@dataclass(frozen=True)
class Followed:
    key: str
    project: str
    is_followed: bool = True  # false once nothing more is to be done about it


T = TypeVar("T", bound=Followed)


@dataclass(frozen=True)
class FollowedTable(Generic[T]):
    db: sqlite3.Connection
    name: str
    kind: type[T]

    def get(self, key: str) -> T | None:
        return next(iter(self._select("key = ?", key)), None)

    def followed(self) -> list[T]:
        return self._select("is_followed ORDER BY rowid")

    def with_value(self, field: str, value: str) -> list[T]:
        return self._select("json_extract(body, ?) = ?", f"$.{field}", value)

    def save(self, record: T) -> T:
        self.db.execute(
            f"""INSERT INTO {self.name} VALUES (:key, :is_followed, :body)
                ON CONFLICT (key) DO UPDATE SET is_followed = :is_followed, body = :body WHERE body != :body""",
            {"key": record.key, "is_followed": record.is_followed, "body": json.dumps(record, default=vars)},
        )
        return record

    def update(self, record: T, **fields: Any) -> T:
        """Change these fields of the stored record, whose others another task may have changed since it was read."""
        return self.save(replace(self.get(record.key) or record, **fields))

    def _select(self, where: str, *values: object) -> list[T]:
        rows = self.db.execute(f"SELECT body FROM {self.name} WHERE {where}", values)
        return [typed(self.kind, json.loads(body)) for (body,) in rows]
