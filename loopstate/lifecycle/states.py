"""The states of a job. Each carries only the data that exists in it, and only ``transitions.advance`` makes one."""

from dataclasses import dataclass
from enum import StrEnum

from loopstate.lifecycle.waits import Wait


class Lane(StrEnum):
    """A job's type."""

    WORKER = "worker"
    REVIEWER = "reviewer"
    RESEARCHER = "researcher"  # delivers an answer, and no commit
    DIRECTOR = "director"  # answers an agent's question, or passes it on to a human
    LANDING = "landing"  # merges an accepted card, and checks the result
    BASE_CHECK = "trial"  # runs a project's set-up and checks on its base
    TRIAL = BASE_CHECK


class Phase(StrEnum):
    """A job's step."""

    INHERIT = "inherit"  # TaskPanel's loop claimed the card, and we have yet to look at it
    CLAIM = "claim"
    PREPARE = "prepare"
    SETUP = "setup"
    WORK = "work"
    COMMIT = "commit"
    CHECK = "check"
    CROSS_CHECK = "cross_check"
    LAND = "land"
    FINISHED = "finished"  # no step; only ``loopstate.job.Job`` has this phase


class ReviewState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    NO_VERDICT = "no verdict"


class Return(StrEnum):
    """Why a delivered card leaves review."""

    REWORK = "rework"
    RESTACK = "restack"  # to be brought up to date, with no agent unless that conflicts
    BLOCK = "block"


class Ending(StrEnum):
    """How a delivery was closed."""

    DONE = "done"
    UNMERGED = "unmerged"  # done on the board while WORKFLOW is off, so merging it is left to the user
    CANCELLED = "cancelled"
    REVERTED = "reverted"  # it landed, and another card has undone that
    LOST = "lost"  # its card was deleted, or taken by someone else


@dataclass(frozen=True)
class Delivery:
    """The commits ``start..tip`` that the checks, the verdict and the acceptance are about. A plain folder has none."""

    start: str | None = None
    tip: str | None = None


@dataclass(frozen=True)
class State:
    @classmethod
    def name(cls) -> str:
        return cls.__name__.lower()


@dataclass(frozen=True)
class New(State):
    """The job has not been stored yet."""


@dataclass(frozen=True)
class Active(State):
    """The job has steps ahead."""

    step: Phase
    is_recheck: bool = False  # the checks changed files, and run again on the result


@dataclass(frozen=True)
class Running(Active):
    """The pool is taking the job through its steps."""


@dataclass(frozen=True)
class Waiting(Active):
    """The job holds no slot. The scheduler resumes it, though not before ``wait.until``."""

    wait: Wait | None = None


@dataclass(frozen=True)
class Asked(State):
    """The agent ended its turn with a question for a human."""

    question: str


@dataclass(frozen=True)
class Failed(State):
    reason: str  # a sentence, and then any output
    step: Phase | None = None  # at which it gave up


@dataclass(frozen=True)
class Outdated(State):
    """A landing has found that the accepted commits no longer make the same changes on the merge branch."""

    reason: str
    onto: str  # that branch's commit


@dataclass(frozen=True)
class Released(State):
    """The job ended early, since its card is not ours or no longer needs it. Its branch stays."""

    reason: str
    wait: Wait | None = None  # before the card is claimed again


@dataclass(frozen=True)
class Succeeded(State):
    """The end of every type of job but a worker and a researcher, which deliver instead."""

    note: str = ""


@dataclass(frozen=True, kw_only=True)
class AfterDelivery(State):
    delivery: Delivery


@dataclass(frozen=True, kw_only=True)
class Open(AfterDelivery):
    """The delivery has yet to be closed."""

    wait: Wait | None = None


@dataclass(frozen=True, kw_only=True)
class Delivered(Open):
    """The work is checked. It waits for a review to be asked for, or for a decision."""

    verdict: ReviewState | None = None


@dataclass(frozen=True, kw_only=True)
class Reviewing(Open):
    """A review card is queued or running."""


@dataclass(frozen=True, kw_only=True)
class Unconfirmed(Open):
    """The merge branch gained the work while one of the card's runs was alive, which is nobody's consent."""


@dataclass(frozen=True, kw_only=True)
class Accepted(Open):
    by: str | None  # a human's name; None if the card's mode, or `done` on the board, accepted it
    accepted: Delivery | None = None  # only if that is not the delivery, since the branch had moved
    verdict: ReviewState | None = None
    allows_secrets: bool = False  # the human said --anyway


@dataclass(frozen=True, kw_only=True)
class Landing(Open):
    landing_id: str  # the job that lands it
    by: str | None
    accepted: Delivery | None = None
    verdict: ReviewState | None = None
    allows_secrets: bool = False


@dataclass(frozen=True, kw_only=True)
class Proposed(Open):
    """The work may be pushed, and lands by its pull request, which ``loopstate.pull_requests`` has."""

    by: str | None  # the human who has asked for its merge
    accepted: Delivery | None = None
    verdict: ReviewState | None = None
    allows_secrets: bool = False


@dataclass(frozen=True, kw_only=True)
class Landed(Open):
    """The work is on the merge branch. The card has yet to be closed on the board, and its worktree removed."""

    merged_in: str | None = None  # a commit of that branch that holds the work; None if no branch moved
    merged_into: str | None = None  # the branch's name
    landing_id: str | None = None  # None if the user merged it by hand
    by: str | None = None
    accepted: Delivery | None = None
    verdict: ReviewState | None = None


@dataclass(frozen=True, kw_only=True)
class Returned(Open):
    """The card leaves review, to be worked on again or to be blocked."""

    why: str
    purpose: Return
    onto: str | None = None  # the commit that its work is to be replayed on
    landing_id: str | None = None
    verdict: ReviewState | None = None  # that it had had


@dataclass(frozen=True, kw_only=True)
class Closed(AfterDelivery):
    ending: Ending = Ending.DONE
    reason: str | None = None  # why the merge branch is not as the card's status would suggest
    merged_in: str | None = None
    merged_into: str | None = None
    landing_id: str | None = None
    by: str | None = None
    accepted: Delivery | None = None
    verdict: ReviewState | None = None
    purpose: Return | None = None  # if it had been returned


STATES: dict[str, type[State]] = {
    state.name(): state
    for state in (
        *(New, Running, Waiting, Asked, Failed, Outdated, Released, Succeeded),
        *(Delivered, Reviewing, Unconfirmed, Accepted, Landing, Proposed, Landed, Returned, Closed),
    )
}
