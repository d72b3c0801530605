"""A card as we read it from a board. Boards differ by build, so every field but the id is optional."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import PRIORITIES, Json, Status, strings

# The keys of a card's `meta` that we read or write.
META_RUN = "run"
META_VERIFY = "verify"
META_KIND = "agent_kind"
META_MODEL = "model"
META_SANDBOX = "sandbox"  # on a script card that is to be confined
META_FILED = "meerkat_filed"  # on a review that records an acceptance, and that no agent does
META_ASKED = "meerkat_asked"  # the mark under which the card asked; its answer belongs to that loop
META_OUTSIDER = "meerkat_outsider"  # who wrote its issue, until the user has allowed the card
META_NOTED = "meerkat_noted"  # the time of the last note for its agent
META_ATTACHMENTS = "meerkat_attachments"
META_RESEARCH = "meerkat_research"  # on a card whose result is an answer: "yes", or PLAN
META_REQUEST = "meerkat_request"  # tells a repeated request to add a card from a new one
META_RIVALS = "meerkat_rivals"  # the same on all cards that try one task
META_PICKED = "meerkat_picked"  # on the one of those that was accepted
META_REVERTS = "meerkat_reverts"  # the id of the card that it undoes
META_WHY = "meerkat_why"  # the user's reason for that
META_PLANNED = "meerkat_planned"  # the plan that it is from, and its place there
META_SCHEDULE = "meerkat_schedule"  # on a card that recurs
META_MARK = "meerkat_claim"

PLAN = "plan"


@dataclass(frozen=True)
class Card:
    id: str
    identifier: str = ""
    project: str = ""
    title: str = ""
    description: str = ""
    status: str = Status.TODO
    priority: str = "medium"
    type: str = "task"  # or "review" or "epic"; a board calls this its role or its kind
    assignee: str | None = None
    assignee_is_human: bool = False
    holder: str | None = None
    holder_is_human: bool = False
    criteria: tuple[str, ...] = ()
    acceptance_mode: str = "auto"
    round: int = 1
    review_of: str | None = None
    review_round: int = 0
    version: int = 0
    created_at: str = ""
    heartbeat_at: str | None = None
    meta: Json = field(default_factory=dict)

    @classmethod
    def from_wire(cls, task: object) -> "Card":
        if not isinstance(task, dict) or not task.get("id"):
            raise BoardUnavailable("The board sent a card without an id. Check that TASKD_URL names a board.")
        # Only a human picks among rivals, whatever someone has made of the card's mode.
        mode = "human" if _object(task, "meta").get(META_RIVALS) else task.get("acceptance_mode")
        assignee, holder = _object(task, "assignee"), _object(task, "claimed_by_actor")
        return cls(
            id=str(task["id"]),
            identifier=str(task.get("identifier") or task["id"]),
            project=str(task.get("project_id") or ""),
            title=str(task.get("title") or ""),
            description=str(task.get("description") or ""),
            status=str(task.get("status") or ""),
            priority=str(task.get("priority") or "medium"),
            type=str(task.get("role") or ("review" if task.get("review_of_id") else task.get("kind") or "task")),
            assignee=assignee.get("display_name") or task.get("assignee_id"),
            assignee_is_human=(task.get("assignee_kind") or assignee.get("kind")) == "human",
            holder=holder.get("display_name"),
            holder_is_human=(task.get("claimed_kind") or holder.get("kind")) == "human",
            criteria=strings(task.get("acceptance")),
            acceptance_mode=str(mode or "auto"),
            round=_integer(task, "delivery_round", 1),
            review_of=task.get("review_of_id"),
            review_round=_integer(task, "review_round", 0),
            version=_integer(task, "version", 0),
            created_at=str(task.get("created_at") or ""),
            heartbeat_at=task.get("heartbeat_at"),
            meta=_object(task, "meta"),
        )

    @property
    def script(self) -> str | None:
        return self._meta_text(META_RUN)

    @property
    def verify(self) -> tuple[str, ...]:
        return strings(self.meta.get(META_VERIFY))

    @property
    def kind(self) -> str | None:
        return self._meta_text(META_KIND)

    @property
    def model(self) -> str | None:
        return self._meta_text(META_MODEL)

    @property
    def wants_sandbox(self) -> bool:
        return bool(self.meta.get(META_SANDBOX))

    @property
    def outsider(self) -> str | None:
        return self._meta_text(META_OUTSIDER)

    @property
    def noted_at(self) -> str:
        return self._meta_text(META_NOTED) or ""

    @property
    def attachments(self) -> tuple[str, ...]:
        return strings(self.meta.get(META_ATTACHMENTS))

    @property
    def research(self) -> str | None:
        return self._meta_text(META_RESEARCH)

    @property
    def rivals(self) -> str | None:
        return self._meta_text(META_RIVALS)

    @property
    def awaits_pick(self) -> bool:
        return bool(self.meta.get(META_RIVALS)) and not self.meta.get(META_PICKED)

    @property
    def reverts(self) -> str | None:
        return self._meta_text(META_REVERTS)

    @property
    def mark(self) -> str | None:
        """``<loop id>:<nonce>`` of the claim. A claim's holder is only a name, which two hosts may share."""
        return self._meta_text(META_MARK)

    @property
    def is_filed_by_us(self) -> bool:
        return META_FILED in self.meta

    @cached_property
    def likeness(self) -> Hashable:
        """All that admission asks of a card with no past and no predecessor."""
        commands = (bool(self.script), bool(self.verify), self.wants_sandbox, self.research, self.outsider and self.id)
        return (self.project, self.type, self.assignee, self.assignee_is_human, self.kind, bool(self.model), *commands)

    @cached_property
    def queue_order(self) -> tuple[bool, int, str, str]:
        """Reviews go first, since finishing a card is worth more than beginning one."""
        rank = PRIORITIES.index(self.priority if self.priority in PRIORITIES else "medium")
        return (self.type != "review", -rank, self.created_at, self.identifier)

    def _meta_text(self, key: str) -> str | None:
        return "\n".join(strings(self.meta[key])) or None if key in self.meta else None


def _object(task: Json, key: str) -> Json:
    return value if isinstance(value := task.get(key), dict) else {}


def _integer(task: Json, key: str, default: int) -> int:
    return int(text) if (text := str(task.get(key))).isdecimal() else default
