"""``state.db``: its schema, and opening it without ever harming one that we cannot read."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

from loopstate.errors import StateError
from loopstate.files import PRIVATE_FILE
from loopstate.lifecycle.format2 import convert_rows
from loopstate.locks import held
from loopstate.paths import StateDir
from loopstate.published import pool_pid

BUSY_TIMEOUT = 10


def _to_format_3(db: sqlite3.Connection) -> None:
    """Jobs get a state, waits a code, holds a remedy, and runs the format of their stream."""
    _execute(
        db,
        """
        ALTER TABLE jobs RENAME TO old_jobs;
        ALTER TABLE waits RENAME TO old_waits;
        DROP INDEX jobs_by_identifier;
        CREATE TABLE jobs (
            id TEXT PRIMARY KEY,
            identifier TEXT NOT NULL COLLATE NOCASE,
            lane TEXT NOT NULL,
            state TEXT NOT NULL,
            revision INTEGER NOT NULL,
            revoked TEXT,
            updated_at REAL NOT NULL,
            body TEXT NOT NULL
        );
        CREATE INDEX jobs_by_state ON jobs (state);
        CREATE INDEX jobs_by_identifier ON jobs (identifier);
        CREATE TABLE waits (card_id TEXT PRIMARY KEY, body TEXT NOT NULL);
        ALTER TABLE holds ADD COLUMN remedy TEXT;
        ALTER TABLE runs ADD COLUMN stream_format TEXT;
        UPDATE runs SET stream_format = kind WHERE reading IS NOT NULL
        """,
    )
    convert_rows(db)
    _execute(db, "DROP TABLE old_jobs; DROP TABLE old_waits")


# One script or function for each format version, the first at index 0. A released one is never edited.
MIGRATIONS: tuple[str | Callable[[sqlite3.Connection], None], ...] = (
    """
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY,
        identifier TEXT NOT NULL COLLATE NOCASE,
        is_active INTEGER NOT NULL,
        is_delivered INTEGER NOT NULL,
        revoked TEXT,
        updated_at REAL NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX active_jobs ON jobs (id) WHERE is_active;
    CREATE INDEX delivered_jobs ON jobs (id) WHERE is_delivered;
    CREATE INDEX stacked_jobs ON jobs (id) WHERE is_delivered AND json_array_length(body, '$.order.predecessors');
    CREATE INDEX jobs_by_identifier ON jobs (identifier);

    CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        job_id TEXT NOT NULL,
        subject TEXT,
        project TEXT NOT NULL,
        lane TEXT NOT NULL,
        phase TEXT NOT NULL,
        kind TEXT NOT NULL,
        command TEXT NOT NULL,
        started_at REAL NOT NULL,
        ended_at REAL,
        outcome TEXT NOT NULL,
        exit_code INTEGER,
        cause TEXT,
        conversation TEXT,
        input_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost_usd REAL,
        model TEXT,
        is_estimate INTEGER NOT NULL,
        is_notional INTEGER NOT NULL,
        read_offset INTEGER NOT NULL,
        reading TEXT
    );
    CREATE INDEX runs_about ON runs (subject) WHERE subject IS NOT NULL;
    CREATE INDEX runs_by_end ON runs (ended_at);
    CREATE INDEX runs_of_job ON runs (job_id);
    CREATE INDEX agent_successes ON runs (outcome) WHERE reading IS NOT NULL;
    CREATE UNIQUE INDEX one_open_run_per_job ON runs (job_id) WHERE ended_at IS NULL;

    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        card_id TEXT NOT NULL,
        refusal TEXT,
        body TEXT NOT NULL
    );

    CREATE TABLE waits (card_id TEXT PRIMARY KEY, reason TEXT NOT NULL, is_passing INTEGER NOT NULL);

    CREATE TABLE holds (
        scope TEXT NOT NULL,
        cause TEXT NOT NULL,
        reason TEXT NOT NULL,
        until REAL,
        strikes INTEGER NOT NULL,
        PRIMARY KEY (scope, cause)
    );

    CREATE TABLE sleeps (began_at REAL NOT NULL, seconds REAL NOT NULL);

    CREATE TABLE alerts (key TEXT PRIMARY KEY, first_seen REAL NOT NULL, last_seen REAL NOT NULL, unsent TEXT);

    CREATE TABLE failures (project TEXT NOT NULL, card_id TEXT PRIMARY KEY, signature TEXT NOT NULL);

    CREATE TABLE spending (
        run_id TEXT NOT NULL,
        minute INTEGER NOT NULL,
        tokens INTEGER NOT NULL,
        usd REAL NOT NULL,
        PRIMARY KEY (run_id, minute)
    );
    CREATE INDEX spending_by_time ON spending (minute);
    """,
    # The next pass writes the waits again.
    """
    DROP INDEX IF EXISTS stacked_jobs;
    DROP TABLE waits;
    CREATE TABLE waits (
        card_id TEXT PRIMARY KEY,
        reason TEXT NOT NULL,
        is_passing INTEGER NOT NULL,
        ends_with_retry INTEGER NOT NULL
    );
    """,
    _to_format_3,
    """
    ALTER TABLE outbox ADD COLUMN destination TEXT NOT NULL DEFAULT 'board';
    CREATE TABLE pull_requests (key TEXT PRIMARY KEY, is_followed INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE TABLE issues (key TEXT PRIMARY KEY, is_followed INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE TABLE schedules (key TEXT PRIMARY KEY, is_followed INTEGER NOT NULL, body TEXT NOT NULL)
    """,
    """
    ALTER TABLE runs ADD COLUMN batch_size INTEGER NOT NULL DEFAULT 1;
    CREATE TABLE batch_runs (card_id TEXT NOT NULL, run_id TEXT NOT NULL, PRIMARY KEY (run_id, card_id));
    CREATE INDEX batch_runs_by_card ON batch_runs (card_id);
    CREATE INDEX landings_by_head ON jobs (json_extract(body, '$.worktree.head')) WHERE lane = 'landing'
    """,
)
SCHEMA_VERSION = len(MIGRATIONS)


def connect(path: Path | None) -> sqlite3.Connection:
    """With no path, an empty database that is never stored."""
    try:
        if path:
            # Only a new file is opened, since closing one drops every lock that SQLite holds on it in this process.
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, PRIVATE_FILE))
        db = sqlite3.connect(path or ":memory:", timeout=BUSY_TIMEOUT, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise _cannot_open(path, error) from None
    try:
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA synchronous = FULL")
        if _version(db, path) < SCHEMA_VERSION:
            _migrate(db, path)
    except BaseException as error:
        db.close()
        if isinstance(error, OSError):
            raise _cannot_open(path, error) from None
        if isinstance(error, sqlite3.Error):
            raise explain(path, error) from None
        raise
    return db


def verify(db: sqlite3.Connection) -> None:
    """Damage deep in the file would otherwise show only in the middle of the night."""
    if (finding := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(" ".join(finding.split()))


def explain(path: Path | None, error: sqlite3.Error) -> StateError:
    if isinstance(error, sqlite3.OperationalError):
        return StateError(f"Cannot use {path} ({error}). Check the disk's free space and the file's permissions.")
    if isinstance(error, (sqlite3.IntegrityError, sqlite3.ProgrammingError)):
        return StateError(f"{path} is sound, but refused a change ({error}). This is a fault in Meerkat: report it.")
    return StateError(
        f"{path} is damaged ({error}), and was left as it is. Restore it from a backup, or move it aside: "
        "branches and the board are kept, but the record of runs and their cost starts empty."
    )


def _cannot_open(path: Path | None, error: Exception) -> StateError:
    return StateError(f"Cannot open {path} ({error}). Check its permissions.")


def _version(db: sqlite3.Connection, path: Path | None) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise StateError(
            f"{path} has format {version}, and this Meerkat reads up to {SCHEMA_VERSION}. "
            "It was left as it is. Upgrade Meerkat."
        )
    return version


def _migrate(db: sqlite3.Connection, path: Path | None) -> None:
    # SQLite does not wait for another writer when it changes the journal mode, but fails at once. So that is done under
    # a lock of our own, and before the version lets anyone else write.
    with held(path.with_suffix(".lock")) if path else nullcontext():
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("BEGIN IMMEDIATE")
        # Asked again under the lock, since another process may have been quicker.
        version = _version(db, path)
        if path and 0 < version < SCHEMA_VERSION:
            _refuse_under_old_supervisor(path)
        for migration in MIGRATIONS[version:]:
            if callable(migration):
                migration(db)
            else:
                _execute(db, migration)
        db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        db.execute("COMMIT")


def _refuse_under_old_supervisor(path: Path) -> None:
    """A supervisor migrates before it says that it runs, so this one is older and could not read the new format."""
    if (pid := pool_pid(StateDir(path.parent))) not in (None, os.getpid()):
        raise StateError(
            f"A supervisor of an earlier Meerkat (pid {pid}) is using {path}, so it cannot be upgraded yet. "
            "Run `meerkat service install` if that is the service, and otherwise `meerkat stop`."
        )


def _execute(db: sqlite3.Connection, script: str) -> None:
    """Unlike ``executescript``, this stays inside the open transaction."""
    for statement in script.split(";"):
        db.execute(statement)
