"""The tables around the cards: projects, actors, reports, comments, session rows and activity."""

from dataclasses import replace

from supervisor.board.model import Actor, Task, actor_id
from supervisor.board.store.table import Table, encode, where
from supervisor.foundation.vocabulary import Json

NO_LIMIT = -1


class Projects(Table):
    _SELECT = "SELECT doc, (SELECT count(*) FROM tasks WHERE project_id = projects.id) AS task_count FROM projects"

    def save(self, project: Json) -> None:
        record = encode(project | {"task_count": None})
        self._put("projects", id=project["id"], prefix=project["prefix"], active_at=project["updated_at"], doc=record)

    def every(self) -> list[Json]:
        return self._records(f"{self._SELECT} ORDER BY active_at DESC, id")

    def find(self, project_id: str) -> Json | None:
        return next(iter(self._records(f"{self._SELECT} WHERE id = ?", project_id)), None)

    def exists(self, project_id: str) -> bool:
        return bool(self._value("SELECT 1 FROM projects WHERE id = ?", project_id))

    def has_prefix(self, prefix: str) -> bool:
        return bool(self._value("SELECT 1 FROM projects WHERE prefix = ?", prefix))

    def next_identifier(self, project_id: str) -> str:
        self._db.execute("UPDATE projects SET serial = serial + 1 WHERE id = ?", (project_id,))
        return str(self._value("SELECT printf('%s-%04d', prefix, serial) FROM projects WHERE id = ?", project_id))


class Actors(Table):
    def find(self, row_id: str) -> Actor | None:
        row = self._db.execute("SELECT * FROM actors WHERE id = ?", (row_id,)).fetchone()
        return Actor(*row) if row else None

    def register(self, actor: Actor) -> Actor:
        """The actor under the spelling with which the board first met that name."""
        if known := self.find(actor.id):
            return replace(known, kind=actor.kind)
        self._put("actors", **vars(actor))
        return actor


class Reports(Table):
    def add(self, report: Json) -> Json:
        report_id = self._put("reports", task_id=report["task_id"], round=report["round"], doc=encode(report))
        return {"id": report_id, **report}

    def of(self, task: Task) -> list[Json]:
        return self._records("SELECT id, doc FROM reports WHERE task_id = ? ORDER BY round", task.id)

    def current(self, task: Task) -> Json | None:
        sql = "SELECT id, doc FROM reports WHERE task_id = ? AND round = ?"
        return next(iter(self._records(sql, task.id, task.delivery_round)), None)


class Comments(Table):
    def add(self, comment: Json) -> None:
        self._put(
            "comments", **{name: comment[name] for name in ("task_id", "kind", "created_at")}, doc=encode(comment)
        )

    def of(
        self,
        task: Task,
        *,
        kind: str | None = None,
        after: str | None = None,
        newest_first: bool = False,
        limit: int = NO_LIMIT,
    ) -> list[Json]:
        condition, values = where({"task_id = ?": task.id, "kind = ?": kind, "created_at > ?": after})
        order = "DESC" if newest_first else "ASC"
        return self._records(f"SELECT doc FROM comments WHERE {condition} ORDER BY seq {order} LIMIT ?", *values, limit)

    def any_defect(self, only: Task | None) -> bool:
        condition, values = where({"kind = ?": "defect", "task_id = ?": only and only.id})
        return bool(self._value(f"SELECT 1 FROM comments WHERE {condition} LIMIT 1", *values))


class Sessions(Table):
    def save(self, session: Json) -> None:
        columns = {name: session[name] for name in ("id", "task_id", "seg", "owner_kind", "status")}
        self._put("sessions", **columns, owner_id=actor_id(session["owner"]), doc=encode(session))

    def any_of(self, task: Task | None) -> bool:
        return bool(task and self._value("SELECT 1 FROM sessions WHERE task_id = ? LIMIT 1", task.id))

    def matching(self, *, owner: str | None = None, limit: int = NO_LIMIT, **columns: str | None) -> list[Json]:
        columns["owner_id"] = owner and actor_id(owner)
        condition, values = where({f"{name} = ?": value for name, value in columns.items()})
        return self._records(f"SELECT doc FROM sessions WHERE {condition} ORDER BY rowid LIMIT ?", *values, limit)


class Activities(Table):
    def add(self, activity: Json) -> None:
        self._put("activities", task_id=activity["task_id"], event=activity["event"], doc=encode(activity))

    def revision(self) -> int:
        return self._value("SELECT max(revision) FROM activities") or 0

    def last_action(self, actor: Actor | None, *, since: str) -> str | None:
        """When the actor, or else any human, last wrote anything. The search ends at the first row before ``since``."""
        path, value = ("$.actor_id", actor.display_name) if actor else ("$.actor_kind", "human")
        moment = self._value(
            """SELECT json_extract(doc, '$.created_at') AS moment FROM activities
            WHERE moment < ? OR json_extract(doc, ?) = ? ORDER BY revision DESC LIMIT 1""",
            since,
            path,
            value,
        )
        return moment if moment and moment >= since else None

    def after(self, revision: int, limit: int, *, task_id: str | None = None, newest_first: bool = False) -> list[Json]:
        condition, values = where({"revision > ?": revision, "task_id = ?": task_id})
        order = "DESC" if newest_first else "ASC"
        sql = f"SELECT revision AS id, revision, doc FROM activities WHERE {condition} ORDER BY revision {order}"
        return self._records(f"{sql} LIMIT ?", *values, limit)
