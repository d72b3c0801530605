"""What can happen to a job, and the state that it is in afterwards.

A job runs through its steps, and may wait between them. A worker then delivers, and the delivery is reviewed,
accepted and landed, or returned. A researcher delivers too, but an answer with no commits. Every other type of job
simply succeeds or fails.

``advance`` is the only function that changes a job's state. The new state takes each of its fields from the event if
the event has one of that name, and otherwise from the old state. A wait is the exception: it never outlasts an event.
The diagram in docs/reference/architecture.md is drawn from the table.
"""

from dataclasses import dataclass, fields, replace
from typing import ClassVar, NamedTuple

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import (
    Accepted,
    Asked,
    Closed,
    Delivered,
    Delivery,
    Ending,
    Failed,
    Landed,
    Landing,
    New,
    Outdated,
    Phase,
    Proposed,
    Released,
    Return,
    Returned,
    Reviewing,
    ReviewState,
    Running,
    State,
    Succeeded,
    Unconfirmed,
    Waiting,
)
from loopstate.lifecycle.waits import Wait


@dataclass(frozen=True)
class Event:
    pass


@dataclass(frozen=True)
class Admitted(Event):
    """The scheduler has given a new job a slot."""

    step: Phase


@dataclass(frozen=True)
class Queued(Event):
    """A new job that the scheduler has yet to see: a landing, the director, or a card from TaskPanel's loop."""

    step: Phase


@dataclass(frozen=True)
class TakenOver(Event):
    """A card from TaskPanel's loop now carries our mark."""

    wait: Wait
    step: ClassVar = Phase.PREPARE


@dataclass(frozen=True)
class Resumed(Event):
    pass


@dataclass(frozen=True)
class StepDone(Event):
    step: Phase  # the next one


@dataclass(frozen=True)
class StepRepeated(Event):
    """The step has more to do, such as the next check or another turn of the agent."""


@dataclass(frozen=True)
class WorkRefused(Event):
    """The commit or a check failed, and the agent has attempts left."""

    step: ClassVar = Phase.WORK
    is_recheck: ClassVar = False


@dataclass(frozen=True)
class NoteArrived(Event):
    """The agent gets another turn before its work is checked, at no cost in attempts."""

    step: ClassVar = Phase.WORK
    is_recheck: ClassVar = False


@dataclass(frozen=True)
class TakenByUser(Event):
    """The user does the work, and what they leave is committed."""

    wait: Wait
    step: ClassVar = Phase.COMMIT
    is_recheck: ClassVar = False


@dataclass(frozen=True)
class ChecksChangedFiles(Event):
    step: ClassVar = Phase.COMMIT
    is_recheck: ClassVar = True


@dataclass(frozen=True)
class Restarted(Event):
    """The job's folder is gone, its merge branch has moved, its card was accepted again, or its batch has changed."""

    step: ClassVar = Phase.PREPARE


@dataclass(frozen=True)
class Deferred(Event):
    wait: Wait


@dataclass(frozen=True)
class WaitEnded(Event):
    pass


@dataclass(frozen=True)
class QuestionAsked(Event):
    question: str


@dataclass(frozen=True)
class GaveUp(Event):
    reason: str


@dataclass(frozen=True)
class PatchChanged(Event):
    """Replayed on the merge branch, the accepted commits make other changes than those that were accepted."""

    reason: str
    onto: str


@dataclass(frozen=True)
class Revoked(Event):
    """The claim was lost, or the job is no longer wanted."""

    reason: str
    wait: Wait | None = None


@dataclass(frozen=True)
class Passed(Event):
    note: str = ""


@dataclass(frozen=True)
class LandedInBatch(Event):
    """Another landing has merged, checked and landed this one's card too."""

    note: str = ""


@dataclass(frozen=True)
class WorkDelivered(Event):
    delivery: Delivery


@dataclass(frozen=True)
class AnswerDelivered(Event):
    delivery: Delivery


@dataclass(frozen=True)
class WorkReverted(Event):
    reason: str
    ending: ClassVar = Ending.REVERTED


@dataclass(frozen=True)
class MergedUnasked(Event):
    """The merge branch has the work, and one of the card's own runs may have put it there."""

    delivery: Delivery


@dataclass(frozen=True)
class WorkLeftTarget(Event):
    """The merge branch had the work, and has been reset or rewritten without it."""

    reason: str | None = None


@dataclass(frozen=True)
class ReviewAsked(Event):
    pass


@dataclass(frozen=True)
class ReviewEnded(Event):
    verdict: ReviewState | None  # None: the card no longer gets a review


@dataclass(frozen=True)
class WorkAccepted(Event):
    by: str | None
    accepted: Delivery | None = None
    allows_secrets: bool = False


@dataclass(frozen=True)
class AcceptanceWithdrawn(Event):
    """The card's mode accepted it, and no longer does."""


@dataclass(frozen=True)
class RoundRenewed(Event):
    """The board has begun a new round, in which the same work is reported again."""


@dataclass(frozen=True)
class LandingQueued(Event):
    landing_id: str


@dataclass(frozen=True)
class LandingReleased(Event):
    """The landing ended with no result, so another can be queued."""


@dataclass(frozen=True)
class WorkProposed(Event):
    """The project lands by pull request, and nothing stands in the way of a push."""

    by: str | None = None


@dataclass(frozen=True)
class PullRequestMerged(Event):
    """That is consent, however far the card's next round has come."""

    delivery: Delivery  # the last that was pushed
    accepted: Delivery | None
    merged_in: str | None
    merged_into: str | None


@dataclass(frozen=True)
class WorkMerged(Event):
    """The landing passed, or the user merged the branch."""

    merged_in: str | None = None
    accepted: Delivery | None = None
    merged_into: str | None = None
    reason: ClassVar = None


@dataclass(frozen=True)
class WorkReturned(Event):
    """It was rejected, its landing failed, or a card before it has changed."""

    why: str
    purpose: Return
    onto: str | None = None


@dataclass(frozen=True)
class CleanedUp(Event):
    pass


@dataclass(frozen=True)
class CardEnded(Event):
    """The card was cancelled, deleted or taken by someone else, or is done without having been merged."""

    reason: str | None = None
    ending: Ending = Ending.DONE


class Row(NamedTuple):
    sources: tuple[type[State], ...]
    event: type[Event]
    target: type[State] | None  # None: the state stays what it is
    steps: tuple[Phase, ...] = ()  # the only steps at which the event can happen, if it is not all


UNDECIDED = (Delivered, Reviewing, Unconfirmed, Accepted, Proposed)
IN_REVIEW = (*UNDECIDED, Landing)
OPEN = (*IN_REVIEW, Landed, Returned)
ENDED = (Asked, Failed, Outdated, Released, Succeeded, Closed)
FROM_WORK_ON = (Phase.WORK, Phase.COMMIT, Phase.CHECK, Phase.CROSS_CHECK)

TABLE = (
    Row((New, *ENDED, *OPEN), Admitted, Running),
    Row((New, Failed, Outdated, Released, Succeeded), Queued, Waiting),
    Row((Waiting,), TakenOver, None, steps=(Phase.INHERIT,)),
    Row((Waiting,), Resumed, Running),
    Row((Running,), StepDone, None),
    Row((Running,), StepRepeated, None),
    Row((Running,), WorkRefused, None, steps=(Phase.COMMIT, Phase.CHECK)),
    Row((Running,), NoteArrived, None, steps=FROM_WORK_ON),
    Row((Waiting,), TakenByUser, None, steps=FROM_WORK_ON),
    Row((Running,), ChecksChangedFiles, None, steps=(Phase.CHECK,)),
    Row((Running, Waiting), Restarted, None),
    Row((Running,), Deferred, Waiting),
    Row((Running,), QuestionAsked, Asked, steps=(Phase.WORK,)),
    Row((Running,), GaveUp, Failed),
    Row((Running,), PatchChanged, Outdated, steps=(Phase.PREPARE,)),
    Row((Running, Waiting), Revoked, Released),
    Row((Running,), Passed, Succeeded),
    Row((Waiting,), LandedInBatch, Succeeded),
    Row((Running,), WorkDelivered, Delivered, steps=(Phase.CHECK, Phase.CROSS_CHECK)),
    Row((Running,), AnswerDelivered, Delivered, steps=(Phase.WORK,)),
    Row((Released,), WorkDelivered, Delivered),  # by TaskPanel's loop, before the migration
    Row((Running,), MergedUnasked, Unconfirmed, steps=(Phase.CHECK, Phase.CROSS_CHECK)),
    Row((Delivered, Reviewing), MergedUnasked, Unconfirmed),
    Row((Unconfirmed,), WorkLeftTarget, Delivered),
    Row((Delivered,), ReviewAsked, Reviewing),
    Row((Delivered, Reviewing), ReviewEnded, Delivered),
    Row(UNDECIDED, WorkAccepted, Accepted),
    Row((Returned, Closed), WorkAccepted, Accepted),  # a card that is blocked, or is done and not merged
    Row((Landing,), WorkAccepted, None),
    Row((Accepted,), AcceptanceWithdrawn, Delivered),
    Row((Accepted,), LandingQueued, Landing),
    Row((Landing,), LandingReleased, Accepted),
    Row((Delivered, Accepted), WorkProposed, Proposed),
    Row(IN_REVIEW, WorkMerged, Landed),
    Row((*IN_REVIEW, Returned, Asked, Failed, Released, Closed), PullRequestMerged, Landed),
    Row((Landed,), RoundRenewed, None),
    Row((*IN_REVIEW, Returned), WorkReturned, Returned),
    Row((Landed, Returned), CleanedUp, Closed),
    Row(OPEN, CardEnded, Closed),
    Row((Closed,), WorkLeftTarget, None),
    Row((Closed,), WorkMerged, None),
    Row((Closed,), WorkReverted, None),
    Row((Waiting, *OPEN), Deferred, None),
    Row((Waiting, Released, *OPEN), WaitEnded, None),
)
_ROWS = {(source, row.event): row for row in TABLE for source in row.sources}


class IllegalTransition(Exception):
    """A fault in Meerkat: the table has no row for this state and event."""


def allows(job: JobRecord, event: type[Event]) -> bool:
    row = _ROWS.get((type(job.state), event))
    return row is not None and (not row.steps or job.step in row.steps)


def advance(job: JobRecord, event: Event) -> JobRecord:
    if not allows(job, type(event)):
        where = f"{job.state.name()} at {job.step}" if job.step else job.state.name()
        raise IllegalTransition(f"The job of {job.identifier} is {where}, so it cannot take {type(event).__name__}.")
    target = _ROWS[type(job.state), type(event)].target or type(job.state)
    names = [each.name for each in fields(target)]
    kept = {name: getattr(job.state, name) for name in names if name != "wait" and hasattr(job.state, name)}
    given = {name: getattr(event, name) for name in names if hasattr(event, name)}
    return replace(job, state=target(**kept | given), old_fields={})
