"""What all tables share: records as JSON, and filters that are left out when unset."""

import json
import sqlite3
from collections.abc import Mapping
from typing import Any

from supervisor.foundation.vocabulary import Json


def encode(record: object) -> str:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":"), default=vars)


def where(conditions: Mapping[str, object]) -> tuple[str, list[object]]:
    """Join conditions of one placeholder each, without those whose value is None."""
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return " AND ".join(given) or "1", list(given.values())


class Table:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def _value(self, sql: str, *values: object) -> Any:
        row = self._db.execute(sql, values).fetchone()
        return row and row[0]

    def _records(self, sql: str, *values: object) -> list[Json]:
        """Each row's ``doc``, together with any other column selected."""
        rows = map(dict, self._db.execute(sql, values))
        return [json.loads(row.pop("doc", "{}")) | row for row in rows]

    def _put(self, table: str, **columns: object) -> int:
        """Insert a row, or update the one with this ``id``. Returns the rowid of an inserted row."""
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        if "id" in columns:
            updates = ", ".join(f"{name} = excluded.{name}" for name in columns if name != "id")
            sql += f" ON CONFLICT (id) DO UPDATE SET {updates}"
        return self._db.execute(sql, tuple(columns.values())).lastrowid or 0
