"""All tables behind one connection."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from supervisor.board.store.database import open_database
from supervisor.board.store.records import Activities, Actors, Comments, Projects, Reports, Sessions
from supervisor.board.store.tasks import Relations, Tasks


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.db = db = open_database(path)
        self.board_id: str = db.execute("SELECT id FROM board").fetchone()[0]
        self.projects = Projects(db)
        self.actors = Actors(db)
        self.tasks = Tasks(db)
        self.relations = Relations(db)
        self.reports = Reports(db)
        self.comments = Comments(db)
        self.sessions = Sessions(db)
        self.activities = Activities(db)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.db.commit()
        finally:
            self.db.rollback()  # does nothing after a commit

    def close(self) -> None:
        self.db.close()
