"""What the board remembers."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tests.support.taskd.rules import FINISHED, folded, is_text, require


def new_id():
    return str(uuid.uuid4())


@dataclass
class Records:
    is_latest: bool = True  # earlier builds lack three moves, and the kind `review`
    clock_ahead: timedelta = timedelta()
    revision: int = 0
    projects: dict = field(default_factory=dict)
    tasks: dict = field(default_factory=dict)
    keys: dict = field(default_factory=dict)
    actors: dict = field(default_factory=dict)
    sessions: dict = field(default_factory=dict)
    relations: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reports: list = field(default_factory=list)
    waivers: list = field(default_factory=list)
    activities: list = field(default_factory=list)

    def now(self):
        return (datetime.now(UTC) + self.clock_ahead).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def minutes_since(self, moment):
        if moment is None:
            return float("inf")
        return (datetime.fromisoformat(self.now()) - datetime.fromisoformat(moment)) / timedelta(minutes=1)

    def task(self, ref):
        found = [task for task in self.tasks.values() if ref in (task["id"], task["identifier"])]
        require(found, f"there is no card {ref}", "NOT_FOUND")
        require(len(found) == 1, f"{ref} is in several projects")
        return found[0]

    def actor_named(self, name):
        return next((row for row in self.actors.values() if folded(row["display_name"]) == folded(name)), None)

    def actor(self, name, kind, *, force=False):
        require(is_text(name), "an actor needs a name")
        if row := self.actor_named(name):
            return row
        similar = [row for row in self.actors.values() if folded(name) in folded(row["display_name"])]
        if similar and not force:
            require(len(similar) == 1, f"{name} is part of several names", "DICTIONARY_AMBIGUOUS")
            return similar[0]
        row = {"id": new_id(), "display_name": name, "kind": kind}
        self.actors[row["id"]] = row
        return row

    def record(self, event, task, caller, changes):
        # The gap keeps a client from counting on consecutive revisions.
        self.revision += 3
        self.activities.append(
            {
                "id": len(self.activities) + 1,
                "task_id": task and task["id"],
                "actor_kind": caller["kind"],
                "actor_id": caller["display_name"],
                "event": event,
                "changes": changes,
                "revision": self.revision,
                "created_at": self.now(),
            }
        )

    def change(self, task, **fields):
        task.update(fields, version=task["version"] + 1, updated_at=self.now())

    def report_of(self, task):
        key = task["id"], task["delivery_round"]
        return next((report for report in self.reports if (report["task_id"], report["round"]) == key), None)

    def edges(self, type, **ends):
        return [edge for edge in self.relations if edge["type"] == type and ends.items() <= edge.items()]

    def blockers(self, task):
        before = [self.tasks[edge["source"]] for edge in self.edges("blocks", target=task["id"])]
        return [each["identifier"] for each in before if each["status"] != "done"]

    def has_open_children(self, task):
        children = [self.tasks[edge["target"]] for edge in self.edges("parent", source=task["id"])]
        return any(child["status"] not in FINISHED for child in children)

    def wire(self, task):
        people = {"assignee": "assignee_id", "reporter": "reporter_id", "claimed_by_actor": "claimed_by"}
        return task | {name: self.actors.get(task[column]) for name, column in people.items()}

    def answer(self, task, **more):
        waivers = [waiver for task_id, waiver in self.waivers if task_id == task["id"]]
        return {"task": self.wire(task), "report_waivers": waivers, **more}


def rows_of(task, rows):
    return [row for row in rows if row["task_id"] == task["id"]]
