"""A job: one card's way from claim to delivery, as the queue stores it."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any


class Lane(StrEnum):
    WORKER = "worker"
    TRIAL = "trial"  # a project's set-up and checks, tried on its base


class Phase(StrEnum):
    INHERIT = "inherit"  # TaskPanel's loop claimed the card, and we have yet to look at it
    CLAIM = "claim"
    PREPARE = "prepare"
    SETUP = "setup"
    WORK = "work"
    COMMIT = "commit"
    CHECK = "check"
    FINISHED = "finished"


class Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    DROPPED = "dropped"  # the card is not ours, or no longer


@dataclass(frozen=True)
class Recipe:
    setup: tuple[str, ...] = ()
    verify: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()


@dataclass(frozen=True)
class Order:
    """What is to be done. It is fixed at admission, so that work can go on while the board is away."""

    identifier: str
    project: str
    folder: str
    repository: str | None = None  # None: work in the folder itself
    base: str | None = None
    recipe: Recipe = field(default_factory=Recipe)
    title: str = ""
    description: str = ""
    criteria: tuple[str, ...] = ()
    kind: str = ""
    model: str | None = None
    is_pinned: bool = False  # the card names its kind or its model
    script: str | None = None
    predecessors: tuple[str, ...] = ()  # their checked commits
    needs_base: bool = True  # false if every predecessor's work is in those commits
    actor: str = ""
    mark: str = ""
    round: int = 1
    card_version: int = 0
    takes_over: bool = False  # the card is in progress under a claim that nobody serves


@dataclass(frozen=True)
class Tree:
    """The card's worktree. It outlives a job's end, and a retry goes on in it."""

    name: str
    start: str | None = None  # None until the worktree is complete
    head: str | None = None  # the commit that the checks ran on
    copied: tuple[str, ...] = ()
    litter: tuple[str, ...] = ()  # what set-up left behind
    check_litter: tuple[str, ...] = ()  # what the checks did, unless the work has changed it since
    left_out: tuple[str, ...] = ()  # what the work wrote where git ignores it
    is_set_up: bool = False
    has_work: bool = False
    branch: str | None = None  # only where it is not lane/<name>, as in a worktree that we inherited


@dataclass(frozen=True)
class Job:
    id: str  # the card's id, for a worker
    lane: Lane
    order: Order
    phase: Phase
    tree: Tree | None = None
    first_port: int | None = None
    claim_version: int | None = None
    conversation: str | None = None
    knows_card: bool = False  # the conversation has read the card as it now stands
    feedback: str | None = None  # what the agent hears next
    summary: str = ""  # the agent's closing words
    denied: tuple[str, ...] = ()  # tools that it was not allowed to use
    work_exit_code: int | None = None
    work_is_done: bool = False  # its last run succeeded
    changed_folder: bool = False  # in a plain folder, which has no diff
    attempts: int = 0
    outages: int = 0
    interruptions: int = 0
    checks_passed: int = 0
    notes: tuple[str, ...] = ()
    is_recheck: bool = False  # the checks changed files, and are run again on the result
    is_parked: bool = False  # it holds no slot, and the tick gives it one again
    not_before: float = 0
    reason: str | None = None  # why it is parked, or why it failed
    result: Result | None = None

    @property
    def is_active(self) -> bool:
        return self.phase != Phase.FINISHED

    @property
    def holds_slot(self) -> bool:
        return self.is_active and not self.is_parked

    @property
    def agent_ahead(self) -> str | None:
        """The kind of agent that it needs next, if it needs one."""
        is_before_work = self.phase in (Phase.CLAIM, Phase.PREPARE, Phase.SETUP) and (
            self.feedback or not self.work_is_done
        )
        has_agent = self.lane != Lane.TRIAL and not self.order.script
        return self.order.kind if has_agent and (self.phase == Phase.WORK or is_before_work) else None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Job":
        fields = json.loads(text, object_hook=_with_tuples)
        order = Order(**{**fields["order"], "recipe": Recipe(**fields["order"]["recipe"])})
        typed = {
            "order": order,
            "lane": Lane(fields["lane"]),
            "phase": Phase(fields["phase"]),
            "tree": fields["tree"] and Tree(**fields["tree"]),
            "result": fields["result"] and Result(fields["result"]),
        }
        return cls(**{**fields, **typed})


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
