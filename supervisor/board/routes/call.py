"""One request as a route sees it, and the writes that many routes share."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from loopstate.timestamps import to_iso
from supervisor.board.inputs import Body, Query
from supervisor.board.model import Actor, Task
from supervisor.board.refusals import refusal
from supervisor.board.sla_settings import SlaSettings
from supervisor.board.store.store import Store
from supervisor.foundation.vocabulary import Json


@dataclass(frozen=True)
class Call:
    store: Store
    actor: Actor
    now: float
    path: Mapping[str, str]
    query: Query
    body: Body
    session_id: str | None
    seg: str | None
    sla_settings: SlaSettings

    @property
    def timestamp(self) -> str:
        return to_iso(self.now)

    def task(self) -> Task:
        return self.store.tasks.get(self.path["ref"])

    def check_version(self, task: Task) -> None:
        if "if_version" in self.body and (expected := self.body.integer("if_version")) != task.version:
            message = f"{task.identifier} has changed and is now at version {task.version}. Read it again."
            raise refusal("VERSION_CONFLICT", message, taskId=task.id, expected=expected, actual=task.version)

    def save(self, task: Task) -> None:
        task.version += 1
        task.updated_at = self.timestamp
        self.store.tasks.save(task)

    def record(self, event: str, task_id: str | None, changes: Json) -> None:
        self.store.activities.add(
            {
                "task_id": task_id,
                "actor_kind": self.actor.kind,
                "actor_id": self.actor.display_name,
                "event": event,
                "changes": {name: value for name, value in changes.items() if value is not None},
                "created_at": self.timestamp,
            }
        )

    def comment(self, task: Task, kind: str, text: str, refs: Sequence[str] = ()) -> Json:
        comment = {
            "id": str(uuid.uuid4()),
            "task_id": task.id,
            "body": text,
            "kind": kind,
            **self.actor.as_author(),
            "agent_session": self.body.trimmed("agent_session") or self.session_id,
            "refs": refs,
            "version": 1,
            "created_at": self.timestamp,
        }
        self.store.comments.add(comment)
        self.record("comment_added", task.id, {"commentId": comment["id"], "kind": kind})
        return comment
