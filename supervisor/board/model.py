"""The things that the board keeps, and their shape on the wire."""

import unicodedata
import uuid
from dataclasses import dataclass, field
from functools import lru_cache

from supervisor.foundation.vocabulary import FINISHED_STATUSES, Json

_ACTOR_NAMESPACE = uuid.UUID("b7a1c6de-52f0-4c1b-9d37-0e8a4f6b2c95")


def fold(text: str) -> str:
    """The form in which names and criteria are compared."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).lower()


@lru_cache(maxsize=256)
def actor_id(name: str) -> str:
    """Derived from the name, so that comparing two actors needs no look-up."""
    return str(uuid.uuid5(_ACTOR_NAMESPACE, fold(name)))


@dataclass(frozen=True)
class Actor:
    id: str
    display_name: str
    kind: str

    @classmethod
    def named(cls, name: str, kind: str) -> "Actor":
        return cls(actor_id(name), name.strip(), kind)

    @property
    def is_human(self) -> bool:
        return self.kind == "human"

    def as_author(self) -> Json:
        return {"author_kind": self.kind, "author_id": self.id, "author": vars(self)}


@dataclass(kw_only=True)
class Task:
    id: str
    identifier: str
    project_id: str
    title: str
    description: str = ""
    status: str = "todo"
    priority: str = "medium"
    kind: str = "task"
    labels: list[str] = field(default_factory=list)
    meta: Json = field(default_factory=dict)
    assignee: Actor | None = None
    reporter: Actor | None = None
    holder: Actor | None = None
    claimed_at: str | None = None
    heartbeat_at: str | None = None
    acceptance: list[str] = field(default_factory=list)
    acceptance_revision: int = 0
    acceptance_mode: str = "auto"
    delivery_round: int = 1
    report_latest_id: int | None = None
    waivers: list[Json] = field(default_factory=list)
    review_of_id: str | None = None
    review_of: str | None = None
    review_round: int | None = None
    parent_id: str | None = None
    awaiting_reason: str | None = None
    blocked_reason: str | None = None
    blocked_at: str | None = None
    source_path: str | None = None
    duplicate_key: str | None = None
    version: int = 1
    status_changed_at: str
    created_at: str
    updated_at: str

    @property
    def is_epic(self) -> bool:
        return self.kind == "epic"

    @property
    def is_review(self) -> bool:
        return self.kind == "review"

    @property
    def is_finished(self) -> bool:
        return self.status in FINISHED_STATUSES

    @property
    def waiver(self) -> Json | None:
        """The waiver of the current round."""
        return next((waiver for waiver in self.waivers if waiver["round"] == self.delivery_round), None)

    def wire(self) -> Json:
        fields = dict(vars(self))
        del fields["holder"], fields["waivers"], fields["duplicate_key"]
        for actor, object_key, id_key, kind_key in (
            (self.assignee, "assignee", "assignee_id", "assignee_kind"),
            (self.reporter, "reporter", "reporter_id", "reporter_kind"),
            (self.holder, "claimed_by_actor", "claimed_by", "claimed_kind"),
        ):
            fields |= {object_key: actor and vars(actor), id_key: actor and actor.id, kind_key: actor and actor.kind}
        fields |= dict.fromkeys(("archived_at", "agent_session", "thread_id", "thread_source"))
        return fields | {"role": self.kind, "sort_order": 0, "report_waiver": self.waiver}

    def answer(self, **extra: object) -> Json:
        """What every route about one card returns."""
        return {"task": self.wire(), "report_waivers": self.waivers, **extra}
