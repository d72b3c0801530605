"""Cards and the links between them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from supervisor.board.model import Actor, Task
from supervisor.board.refusals import invalid, refusal
from supervisor.board.store.table import Table, encode, where
from supervisor.foundation.search import has_all
from supervisor.foundation.vocabulary import FINISHED_STATUSES, PRIORITIES, Json

_ORDER = "ORDER BY urgency DESC, seq"
# Each key on the wire, and its path in the record: all that a client reads of a card, but for its long texts.
_OUTLINE = {
    **{key: key for key in ("id", "identifier", "project_id", "title", "status", "priority", "kind", "meta")},
    **{key: key for key in ("assignee", "acceptance_mode", "delivery_round", "version", "created_at", "heartbeat_at")},
    "claimed_by_actor": "holder",
}
_HAS_LABEL = "EXISTS (SELECT 1 FROM json_each(doc, '$.labels') WHERE value = ?)"
_HAS_META = """EXISTS (SELECT 1 FROM json_each(doc, '$.meta')
    WHERE key = ? AND CASE WHEN type IN ('true', 'false', 'null') THEN type ELSE CAST(value AS TEXT) END = ?)"""


def _task(doc: str) -> Task:
    fields = json.loads(doc)
    for role in ("assignee", "reporter", "holder"):
        fields[role] = fields[role] and Actor(**fields[role])
    return Task(**fields)


class Tasks(Table):
    def save(self, task: Task) -> None:
        self._put(
            "tasks",
            id=task.id,
            identifier=task.identifier,
            project_id=task.project_id,
            status=task.status,
            urgency=PRIORITIES.index(task.priority),
            kind=task.kind,
            assignee_id=task.assignee and task.assignee.id,
            parent_id=task.parent_id,
            review_of_id=task.review_of_id,
            open_key=None if task.is_finished else task.duplicate_key,
            doc=encode(task),
        )
        self._db.execute("UPDATE projects SET active_at = ? WHERE id = ?", (task.updated_at, task.project_id))

    def get(self, ref: str) -> Task:
        found = self._select("id = ?", ref) or self._select("identifier = ?", ref)
        if not found:
            raise refusal("NOT_FOUND", f"There is no card {ref}.", ref=ref)
        if len(found) > 1:
            raise invalid("ref", f"{ref} names a card in several projects. Use the card's id")
        return found[0]

    def has_identifier(self, project_id: str, identifier: str) -> bool:
        return bool(self._value("SELECT 1 FROM tasks WHERE identifier = ? AND project_id = ?", identifier, project_id))

    def open_with_key(self, duplicate_key: str | None) -> Task | None:
        return next(iter(self._select("open_key = ?", duplicate_key)), None)

    def children(self, task: Task) -> list[Task]:
        return self._select("parent_id = ?", task.id)

    def reviews(self, task: Task) -> list[Task]:
        return [card for card in self._select("review_of_id = ?", task.id) if card.review_round == task.delivery_round]

    def reviews_of_delivered(self) -> list[Task]:
        return self._select("review_of_id IN (SELECT id FROM tasks WHERE status = 'in_review')")

    def with_status(self, statuses: Sequence[str]) -> Iterator[Task]:
        """One at a time, since there may be thousands."""
        query = "SELECT doc FROM tasks WHERE status IN (SELECT value FROM json_each(?))"
        return (_task(doc) for (doc,) in self._db.execute(query, (encode(statuses),)))

    def commented(self, kinds: Sequence[str], only: Task | None) -> list[Task]:
        """Cards with a comment of one of these kinds. Of the finished ones, only those with a defect."""
        condition, values = where(
            {"kind IN (SELECT value FROM json_each(?))": encode(kinds), "task_id = ?": only and only.id}
        )
        return self._select(
            f"""id IN (SELECT task_id FROM comments WHERE {condition}) AND (status NOT IN ('done', 'canceled')
            OR EXISTS (SELECT 1 FROM comments WHERE task_id = tasks.id AND comments.kind = 'defect'))""",
            *values,
        )

    def named_by_bugs(self) -> set[str]:
        """The ids and identifiers that cards labelled ``bug`` are linked to, or give as their target or source."""
        rows = self._db.execute(
            f"""WITH bugs AS (SELECT id, doc FROM tasks WHERE instr(doc, '"bug"') AND {_HAS_LABEL})
            SELECT json_extract(doc, '$.meta.target') FROM bugs
            UNION SELECT json_extract(doc, '$.source_path') FROM bugs
            UNION SELECT target FROM relations WHERE source IN (SELECT id FROM bugs)
            UNION SELECT source FROM relations WHERE target IN (SELECT id FROM bugs)""",
            ("bug",),
        )
        return {ref for (ref,) in rows}

    def predecessors(self, task: Task) -> list[Task]:
        return self._select("id IN (SELECT source FROM relations WHERE target = ? AND type = 'blocks')", task.id)

    def page(
        self,
        columns: dict[str, str | None],
        *,
        statuses: Sequence[str],
        labels: Sequence[str],
        meta: Sequence[tuple[str, str]],
        limit: int,
        offset: int,
    ) -> list[Task]:
        condition, values = where({f"{name} = ?": value for name, value in columns.items()})
        conditions = [condition, *[_HAS_LABEL] * len(labels), *[_HAS_META] * len(meta)]
        values += [*labels, *(part for pair in meta for part in pair), *statuses]
        if statuses:
            conditions.append(f"status IN ({', '.join('?' * len(statuses))})")
        # The inner query sorts and skips index entries, so that only the page's own records are read.
        chosen = f"SELECT seq FROM tasks WHERE {' AND '.join(conditions)} {_ORDER} LIMIT ? OFFSET ?"
        return self._select(f"seq IN ({chosen})", *values, limit, offset)

    def counts(self) -> dict[str, int]:
        query = "SELECT status, count(*) FROM tasks INDEXED BY tasks_to_show WHERE review_of_id IS NULL GROUP BY status"
        return dict(map(tuple, self._db.execute(query)))

    def outlines(self, status: str, limit: int, offset: int) -> list[Json]:
        """Cards with only what a list shows. Reviews are left out."""
        order = "ORDER BY seq DESC" if status in FINISHED_STATUSES else _ORDER
        chosen = f"SELECT seq FROM tasks INDEXED BY tasks_to_show WHERE status = ? AND review_of_id IS NULL {order}"
        return self._outlines(f"{chosen} LIMIT ? OFFSET ?", status, limit, offset)

    def outlines_at(self, places: Sequence[int]) -> list[Json]:
        return self._outlines("SELECT value FROM json_each(?)", encode(places))

    def _outlines(self, chosen: str, *values: object) -> list[Json]:
        paths = ", ".join(f"'$.{path}'" for path in _OUTLINE.values())
        rows = self._db.execute(f"SELECT json_extract(doc, {paths}) FROM tasks WHERE seq IN ({chosen})", values)
        return [dict(zip(_OUTLINE, each, strict=True)) for each in json.loads(f"[{','.join(row[0] for row in rows)}]")]

    def search(self, words: Sequence[str], project_id: str | None, ids: Sequence[str]) -> dict[str, list[int]]:
        """By status, the places of the cards that are found, in the order of ``outlines``."""
        text = "identifier || ' ' || json_extract(doc, '$.title') || ' ' || json_extract(doc, '$.description')"
        rows = self._db.execute(
            f"""SELECT seq, urgency, status,
            CASE WHEN id NOT IN (SELECT value FROM json_each(?)) THEN {text if words else "''"} END
            FROM tasks WHERE review_of_id IS NULL AND coalesce(? = project_id, 1)""",
            (encode(ids), project_id),
        )
        found = defaultdict[str, list[tuple[int, int]]](list)
        for place, urgency, status, said in rows:
            if said is None or has_all(words, said):
                found[status].append((-place if status in FINISHED_STATUSES else -urgency, place))
        return {status: [place for _, place in sorted(places)] for status, places in found.items()}

    def queued_reviews(self, limit: int) -> list[Task]:
        chosen = "SELECT seq FROM tasks WHERE status = 'todo' AND review_of_id IS NOT NULL LIMIT ?"
        return self._select(f"seq IN ({chosen})", limit)

    def unblocked(self, worker_id: str, *, unassigned: bool, in_progress: bool) -> Iterator[tuple[Task, int]]:
        """Cards that may be offered to a worker, each with the number of open cards that it blocks."""
        rows = self._db.execute(
            """SELECT doc, (
                SELECT count(*) FROM relations JOIN tasks AS later ON later.id = target
                WHERE source = card.id AND type = 'blocks' AND later.status NOT IN ('done', 'canceled')
            ) FROM tasks AS card
            WHERE status IN ('todo', 'in_progress') AND kind != 'epic'
            AND CASE status WHEN 'todo' THEN assignee_id = ? OR (? AND assignee_id IS NULL) ELSE ? END
            AND NOT EXISTS (
                SELECT 1 FROM relations JOIN tasks AS earlier ON earlier.id = source
                WHERE target = card.id AND type = 'blocks' AND earlier.status != 'done'
            )""",
            (worker_id, unassigned, in_progress),
        )
        return ((_task(doc), successors) for doc, successors in rows)

    def _select(self, condition: str, *values: object) -> list[Task]:
        return [_task(doc) for (doc,) in self._db.execute(f"SELECT doc FROM tasks WHERE {condition} {_ORDER}", values)]


class Relations(Table):
    def add(self, link: Json) -> Json:
        return {"id": self._put("relations", **link), **link}

    def remove(self, link: Json) -> None:
        self._db.execute("DELETE FROM relations WHERE id = ?", (link["id"],))

    def touching(self, task: Task) -> list[Json]:
        return self._records("SELECT * FROM relations WHERE source = ? OR target = ? ORDER BY id", task.id, task.id)

    def below(self, task: Task, kind: str) -> list[Json]:
        return self._walk(task, kind, "source", "target")

    def above(self, task: Task, kind: str) -> list[Json]:
        return self._walk(task, kind, "target", "source")

    def _walk(self, task: Task, kind: str, near: str, far: str) -> list[Json]:
        """Every link of one kind that can be reached from the card, nearest first."""
        return self._records(
            f"""WITH RECURSIVE walk AS (
                SELECT * FROM relations WHERE {near} = ? AND type = ?
                UNION SELECT link.* FROM walk
                JOIN relations AS link ON link.{near} = walk.{far} AND link.type = walk.type
            ) SELECT * FROM walk""",
            task.id,
            kind,
        )
