"""The jobs, the ledger and the outbox, which change together or not at all."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from loopstate.alerts import Alerts
from loopstate.database import connect, explain
from loopstate.followed import FollowedTable
from loopstate.forge_outbox import ForgeOutbox
from loopstate.holds import Holds
from loopstate.issues import TakenIssue
from loopstate.ledger import Ledger
from loopstate.lifecycle.table import JobTable
from loopstate.locks import held
from loopstate.outbox import Outbox
from loopstate.paths import StateDir
from loopstate.pull_requests import PullRequest
from loopstate.queue import Queue
from loopstate.schedules import Schedule
from loopstate.spending import Spending


class Store:
    def __init__(self, state: StateDir, db: sqlite3.Connection) -> None:
        self.state = state
        self.db = db
        self.jobs = JobTable(db)
        self.queue = Queue(db)  # the same jobs, as format 2 had them
        self.ledger = Ledger(db)
        self.outbox = Outbox(db)
        self.forge_outbox = ForgeOutbox(db)
        self.pull_requests = FollowedTable(db, "pull_requests", PullRequest)
        self.issues = FollowedTable(db, "issues", TakenIssue)
        self.schedules = FollowedTable(db, "schedules", Schedule)
        self.holds = Holds(db)
        self.spending = Spending(db)
        self.alerts = Alerts(db)
        self._after_commit: list[Callable[[], None]] = []

    def watch(self, name: str, trigger: str, key: str, listener: Callable[[str], None]) -> None:
        """Call ``listener`` after each change on this connection that fires an SQL ``trigger``.

        It gets the value of the expression ``key``. With this, no writer has to remember whom to wake.
        """
        self.db.create_function(name, 1, lambda value: self._after_commit.append(lambda: listener(value)))
        self.db.execute(f"CREATE TEMP TRIGGER {name} {trigger} BEGIN SELECT {name}({key}); END")

    def revision(self) -> str:
        """It differs after any write, on this connection or another."""
        return f"{self.db.execute('PRAGMA data_version').fetchone()[0]}-{self.db.total_changes}"

    @contextmanager
    def change(self, *, durable: bool = True) -> Iterator[None]:
        """Nothing inside it may wait, since every task shares the connection.

        A change that is not ``durable`` outlasts any crash but the machine's, and reaches the disk with the next one
        that is. That suits one that recovery would simply make again.
        """
        with held(self.state.queue_lock):
            self.db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self.db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.db.execute("COMMIT")
            finally:
                if self.db.in_transaction:
                    self.db.execute("ROLLBACK")
                    self._after_commit.clear()
        while self._after_commit:
            self._after_commit.pop(0)()


@contextmanager
def open_store(state: StateDir, *, create: bool = True) -> Iterator[Store]:
    """Without ``create``, a state directory that does not exist yet reads as empty."""
    if create:
        state.create()
    with closing(connect(state.database if create or state.database.exists() else None)) as db:
        try:
            yield Store(state, db)
        except sqlite3.Error as error:
            raise explain(state.database, error) from error
