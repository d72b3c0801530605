"""Each card's pull request: what we have pushed to it, and how it stood when the forge was last asked."""

from dataclasses import dataclass
from enum import StrEnum, auto

from loopstate.followed import Followed
from loopstate.lifecycle.record import LANE
from loopstate.lifecycle.states import Delivery
from loopstate.lifecycle.waits import Wait


class PullState(StrEnum):
    OPEN = auto()
    MERGED = auto()
    CLOSED = auto()


class Ci(StrEnum):
    NONE = auto()
    PENDING = auto()
    PASSED = auto()
    FAILED = auto()


class Cause(StrEnum):
    PERSON = auto()
    CI = auto()
    CONFLICT = auto()


@dataclass(frozen=True)
class Feedback:
    """Something on the pull request that sends its card back, once."""

    key: str
    cause: Cause
    text: str  # for the agent


@dataclass(frozen=True)
class Refusal:
    """The forge's no to a merge."""

    reason: str
    retry_at: float
    is_behind: bool = False  # its rules want the base merged in first


@dataclass(frozen=True)
class PullRequest(Followed):
    """Its key is the card's id. It outlasts the card's rounds, each of which is a new job."""

    repository: int = 0  # the forge's id of it, which outlasts a new name
    branch: str = ""  # on the forge
    number: int = 0  # 0 until it is opened
    url: str = ""

    # What we have sent.
    pushed: Delivery | None = None
    round: int = 0
    wanted_base: str = ""
    known_head: str | None = None  # the last head that we pushed, or that the card's branch took in
    has_others_commits: bool = False
    handled: tuple[str, ...] = ()  # the keys of the feedback that the card has been given
    owes_reply: bool = False

    # What we have seen.
    state: PullState | None = None
    base: str = ""
    head: str | None = None
    head_seen_at: float = 0
    merge_commit: str | None = None
    ci: Ci = Ci.NONE
    is_ci_late: bool = False
    has_conflict: bool = False
    feedback: tuple[Feedback, ...] = ()  # that is not handled yet
    review_count: int = 0
    objectors: tuple[str, ...] = ()  # the writers whose last review asks for changes
    refusal: Refusal | None = None
    refusals: int = 0  # at this head
    fault: Wait | None = None  # why the forge cannot be asked or told

    @property
    def is_open(self) -> bool:
        return self.state == PullState.OPEN

    @property
    def is_merged_into_card(self) -> bool:
        """Whether it went into another card's branch, as a stacked one can."""
        return self.state == PullState.MERGED and self.base.startswith(f"{LANE}/")

    @property
    def has_just_ended(self) -> bool:
        """Whether it is merged or closed, and its card has yet to follow."""
        return self.is_followed and self.state in (PullState.MERGED, PullState.CLOSED)
