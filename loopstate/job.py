"""A job as format 2 stored it, for the programs that were written against that release.

``Queue`` reads and writes these as a view of ``lifecycle.record.JobRecord``, which is what Meerkat itself uses.
"""

import json
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from loopstate.lifecycle.record import LANE, JobRecord, Recipe
from loopstate.lifecycle.states import Lane, Phase, Return, ReviewState

__all__ = ["LANE", "Job", "Lane", "Order", "Phase", "Recipe", "Result", "Return", "ReviewState", "Tree"]


class Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ASKED = "asked"
    DROPPED = "dropped"  # the card is not ours, or no longer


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
    instructions: str = ""  # its role's
    shim: str | None = None  # the folder of the `taskctl` that its role uses
    # For a job that is about another card's work.
    subject: str | None = None
    work_start: str | None = None
    work_tip: str | None = None
    work_branch: str | None = None
    work_report: str = ""
    merge_ref: str | None = None
    opens_pull_request: bool = False
    accepted_by: str | None = None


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
    stacked_on: tuple[str, ...] = ()  # predecessors' commits that were not in the base
    is_set_up: bool = False
    has_work: bool = False
    branch: str | None = None  # only where it is not lane/<name>, as in a worktree that we inherited


@dataclass(frozen=True)
class Job:
    id: str  # the card's id, for a worker or a reviewer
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
    question: str | None = None
    heard_until: str = ""  # the time of the last comment that its agent was given
    # After delivery.
    review: ReviewState | None = None
    accepted_by: str | None = None
    sent_back: str | None = None
    returned_for: Return = Return.REWORK
    rejections: int = 0
    is_closed: bool = False
    record: JobRecord | None = field(default=None, compare=False, repr=False)  # the one that this is a view of

    @property
    def card_id(self) -> str:
        """The card whose budget it uses, and under which its runs are shown."""
        return self.order.subject or self.id

    @property
    def has_card(self) -> bool:
        """Whether it claims a card of its own on the board."""
        return self.lane in (Lane.WORKER, Lane.REVIEWER)

    @property
    def is_delivered(self) -> bool:
        return self.lane == Lane.WORKER and self.result == Result.PASSED and not self.is_closed

    @property
    def holds_only_ignored_work(self) -> bool:
        """It committed nothing, so it counts as merged, and what it wrote where git ignores it may be all its work."""
        return self.tree is not None and bool(self.tree.left_out) and self.tree.head in (None, self.tree.start)

    @property
    def is_active(self) -> bool:
        return self.phase != Phase.FINISHED

    @property
    def is_running(self) -> bool:
        return self.is_active and not self.is_parked

    @property
    def needs_slot(self) -> bool:
        """A user waits for a landing, and an agent that holds a slot waits for the director."""
        return self.lane not in (Lane.LANDING, Lane.DIRECTOR)

    @property
    def holds_slot(self) -> bool:
        return self.is_running and self.needs_slot

    @property
    def agent_ahead(self) -> str | None:
        """The kind of agent that it needs next, if it needs one."""
        is_before_work = self.phase in (Phase.CLAIM, Phase.PREPARE, Phase.SETUP) and (
            self.feedback or not self.work_is_done
        )
        has_agent = self.lane not in (Lane.TRIAL, Lane.LANDING) and not self.order.script
        return self.order.kind if has_agent and (self.phase == Phase.WORK or is_before_work) else None

    def about(self, tip: str | None) -> Order:
        """The start of an order for a job about this one's work."""
        tree = self.tree
        return replace(
            self.order,
            subject=self.id,
            work_start=tree.start if tree else None,
            work_tip=tip,
            work_branch=(tree.branch or f"{LANE}/{tree.name}") if tree else None,
            work_report=self.summary,
            script=None,
            model=None,
            predecessors=(),
            instructions="",
            shim=None,
        )

    def to_json(self) -> str:
        return json.dumps({name: value for name, value in vars(self).items() if name != "record"}, default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Job":
        fields = json.loads(text, object_hook=_with_tuples)
        order = Order(**{**fields["order"], "recipe": Recipe(**fields["order"]["recipe"])})
        typed = {
            "order": order,
            "lane": Lane(fields["lane"]),
            "phase": Phase(fields["phase"]),
            "returned_for": Return(fields["returned_for"]),
            "review": fields["review"] and ReviewState(fields["review"]),
            "tree": fields["tree"] and Tree(**fields["tree"]),
            "result": fields["result"] and Result(fields["result"]),
        }
        return cls(**{**fields, **typed})


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
