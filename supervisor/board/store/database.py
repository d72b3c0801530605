"""The schema, and opening a database without ever harming one that we do not understand."""

import os
import sqlite3
import uuid
from contextlib import ExitStack
from pathlib import Path

from loopstate.files import PRIVATE_FILE
from supervisor.foundation.errors import MeerkatError

SCHEMA_VERSION = 1
# Only a stranger can hold the write lock, and every caller waits while we do.
BUSY_SECONDS = 0.5

# A row's ``doc`` is the whole record as JSON. Other columns repeat what queries filter or sort by.
_SCHEMA = """
CREATE TABLE board (id TEXT NOT NULL);
CREATE TABLE actors (id TEXT PRIMARY KEY, display_name TEXT NOT NULL, kind TEXT NOT NULL);
CREATE TABLE projects (
    id TEXT PRIMARY KEY, prefix TEXT NOT NULL UNIQUE, serial INTEGER NOT NULL DEFAULT 0,
    active_at TEXT NOT NULL, doc TEXT NOT NULL
);
CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, identifier TEXT NOT NULL, project_id TEXT NOT NULL,
    status TEXT NOT NULL, urgency INTEGER NOT NULL, kind TEXT NOT NULL, assignee_id TEXT, parent_id TEXT,
    review_of_id TEXT, open_key TEXT UNIQUE, doc TEXT NOT NULL,
    UNIQUE (identifier, project_id)
);
CREATE INDEX tasks_in_order ON tasks (urgency DESC, seq);
CREATE INDEX tasks_by_status ON tasks (status, urgency DESC, seq, project_id);
CREATE INDEX tasks_to_show ON tasks (status, urgency DESC, seq, review_of_id) WHERE review_of_id IS NULL;
CREATE INDEX tasks_by_project ON tasks (project_id, status, urgency DESC);
CREATE INDEX tasks_by_parent ON tasks (parent_id, urgency DESC) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_original ON tasks (review_of_id, urgency DESC) WHERE review_of_id IS NOT NULL;
CREATE TABLE relations (
    id INTEGER PRIMARY KEY AUTOINCREMENT, type TEXT NOT NULL, source TEXT NOT NULL, target TEXT NOT NULL,
    origin TEXT, created_at TEXT NOT NULL,
    UNIQUE (source, type, target)
);
CREATE INDEX relations_by_target ON relations (target, type);
CREATE TABLE reports (
    id INTEGER PRIMARY KEY, task_id TEXT NOT NULL, round INTEGER NOT NULL, doc TEXT NOT NULL,
    UNIQUE (task_id, round)
);
CREATE TABLE comments (
    seq INTEGER PRIMARY KEY, task_id TEXT NOT NULL, kind TEXT NOT NULL, created_at TEXT NOT NULL, doc TEXT NOT NULL
);
CREATE INDEX comments_by_task ON comments (task_id);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, task_id TEXT NOT NULL, seg TEXT NOT NULL, owner_id TEXT NOT NULL, owner_kind TEXT NOT NULL,
    status TEXT NOT NULL, doc TEXT NOT NULL,
    UNIQUE (task_id, seg, owner_id)
);
CREATE INDEX sessions_by_status ON sessions (status);
CREATE TABLE activities (
    revision INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT, event TEXT NOT NULL, doc TEXT NOT NULL
);
CREATE INDEX activities_by_task ON activities (task_id);
"""


def open_database(path: Path) -> sqlite3.Connection:
    # SQLite gives its journal files the mode of the database.
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, PRIVATE_FILE))
    try:
        with ExitStack() as on_failure:
            db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
            on_failure.callback(db.close)
            is_new = _inspect(db, path)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")
            if is_new:
                identity = f"INSERT INTO board VALUES ('{uuid.uuid4()}'); PRAGMA user_version = {SCHEMA_VERSION};"
                db.executescript(f"BEGIN; {_SCHEMA} {identity} COMMIT;")
            db.execute("SELECT id FROM board").fetchone()
            on_failure.pop_all()
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise _damaged(path, str(error)) from None
        raise MeerkatError(
            f"Cannot open the board's database {path}: {error}. "
            "Check free space and permissions, and close any other program that has it open.",
            code="SQLITE_UNAVAILABLE",
        ) from None
    db.row_factory = sqlite3.Row
    return db


def _inspect(db: sqlite3.Connection, path: Path) -> bool:
    """Whether the database is empty. Refuse one that is neither empty nor ours and sound."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise MeerkatError(
            f"The board's database {path} was written by a newer Meerkat "
            f"(schema {version}; this one knows {SCHEMA_VERSION}). Upgrade Meerkat.",
            code="SCHEMA_MISMATCH",
        )
    (finding,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise _damaged(path, " ".join(finding.split()))
    if version != SCHEMA_VERSION and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise _damaged(path, "it holds another program's tables")
    return bool(version != SCHEMA_VERSION)


def _damaged(path: Path, cause: str) -> MeerkatError:
    return MeerkatError(
        f"The board's database {path} is damaged ({cause}), and was left as it is. "
        "Restore it from a backup, or move it and its -wal file aside to start an empty board.",
        code="SQLITE_UNAVAILABLE",
    )
