"""A program that upgrades copies of a state directory, and is killed at another SQL statement in each.

``python interrupted_upgrade.py STATE_DIR`` prints the copies' folders. It watches the connection and not the list of
migrations, so it cuts into a migration that is a Python function as it does into a script.
"""

import os
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

from loopstate import database
from loopstate.paths import StateDir
from loopstate.store import open_store

KILLS = 25
# It follows the real migrations, so that even the newest format has one to interrupt.
NEXT_FORMAT = "DELETE FROM spending; DROP TABLE runs; CREATE TABLE newer (id TEXT)"


def upgrade(folder, before_statement):
    connect = sqlite3.connect

    def watched(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA cache_size = 1")  # as in a large database, changes reach the disk before the commit
        db.set_trace_callback(before_statement)
        return db

    sqlite3.connect = watched
    try:
        with open_store(StateDir(folder)):
            pass
    finally:
        sqlite3.connect = connect


def upgrade_and_die(folder, at):
    seen = []

    def count(statement):
        if len(seen) == at:
            os.kill(os.getpid(), signal.SIGKILL)
        seen.append(statement)

    if (child := os.fork()) == 0:
        try:
            upgrade(folder, count)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def main(original):
    database.MIGRATIONS = (*database.MIGRATIONS, NEXT_FORMAT)
    database.SCHEMA_VERSION += 1
    statements = []
    upgrade(shutil.copytree(original, original.with_name("whole")), statements.append)
    last_commit = max(index for index, statement in enumerate(statements) if statement.upper().startswith("COMMIT"))
    for at in sorted({last_commit * step // KILLS for step in range(KILLS + 1)}):
        upgrade_and_die(copy := shutil.copytree(original, original.with_name(f"killed-at-{at}")), at)
        print(copy, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
