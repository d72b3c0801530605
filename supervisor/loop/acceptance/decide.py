"""What becomes of a delivered card: review, acceptance, landing, rework and closing. Pure.

``next_action`` names one action at a time from what was observed, so after a crash the same question gets the same
answer. An action is either an event for the card's job, or an effect on the board or the repository. The review itself
is ``jobs/types/reviewer.py``, and the landing is ``jobs/types/landing.py``.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Accepted, Failed, Landed, Landing, Return, Returned, ReviewState, Succeeded
from loopstate.lifecycle.transitions import (
    AcceptanceWithdrawn,
    CardEnded,
    Deferred,
    Event,
    LandingReleased,
    ReviewAsked,
    ReviewEnded,
    WaitEnded,
    WorkAccepted,
    WorkMerged,
    WorkReturned,
)
from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.card import Card
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, FINISHED_STATUSES, Status
from supervisor.loop.board_sync.verdicts import Verdict, findings_of, read_verdict
from supervisor.loop.jobs.types.landing import may_land


@dataclass(frozen=True)
class Review:
    card: Card
    conclusion: str = ""
    can_be_done: bool = True  # a role's own rejection lists what is not met, and so can only be cancelled

    @property
    def verdict(self) -> Verdict | None:
        is_given = self.card.status in DELIVERED_STATUSES
        return read_verdict(self.conclusion.lstrip().partition("\n")[0]) if is_given else None


@dataclass(frozen=True)
class Observed:
    job: JobRecord
    card: Card | None
    reviews: Sequence[Review] = ()  # oldest first
    landing: JobRecord | None = None  # of this delivery
    is_merged: bool = False  # its work is on the merge branch, whoever put it there
    unlanded_predecessors: Sequence[Card] = ()
    has_outdated_work: bool = False  # of a predecessor that has been reworked since
    was_squashed: bool = False  # a predecessor landed as other commits than those that this card builds on
    has_lost_branch: bool = False

    @property
    def has_landed(self) -> bool:
        has_passed = self.landing is not None and isinstance(self.landing.state, Succeeded)
        return has_passed or self.is_merged or isinstance(self.job.state, Landed)

    @property
    def landing_failure(self) -> str | None:
        return self.landing.state.reason if self.landing and isinstance(self.landing.state, Failed) else None

    @property
    def current_reviews(self) -> list[Review]:
        return [review for review in self.reviews if review.card.review_round == self.job.spec.claim.round]

    @property
    def last_verdict(self) -> Verdict | None:
        return next((review.verdict for review in reversed(self.current_reviews) if review.verdict), None)


@dataclass(frozen=True)
class Move:
    card: Card
    to: Status


@dataclass(frozen=True)
class AskForReview:
    pass


@dataclass(frozen=True)
class Rework:
    """Return the card to its agent, and count that against REWORK_MAX_ROUNDS."""

    why: str


@dataclass(frozen=True)
class SendBack:
    """Comment, and take a returned card out of review."""

    why: str
    purpose: Return


@dataclass(frozen=True)
class QueueLanding:
    pass


@dataclass(frozen=True)
class StopLanding:
    landing_id: str


@dataclass(frozen=True)
class FileApproval:
    """The board closes no card without an approving review, so where no agent gave one, we do."""


@dataclass(frozen=True)
class MarkDone:
    pass


@dataclass(frozen=True)
class CleanUp:
    """Remove the worktree of a card that has landed, and close its job."""


Action = (
    Event | Move | AskForReview | Rework | SendBack | QueueLanding | StopLanding | FileApproval | MarkDone | CleanUp
)


def next_action(seen: Observed, settings: LoopSettings) -> Action | None:
    action, wait = _finish_reviews(seen) or _decide(seen, settings), seen.job.wait
    if isinstance(action, Deferred) and action.wait == wait:
        return None
    return action or (WaitEnded() if wait else None)


def _finish_reviews(seen: Observed) -> Move | None:
    """Close a review card that has given its verdict, and cancel one whose verdict no longer matters."""
    is_overruled = isinstance(seen.job.state, Returned) or bool(seen.job.accepted_by) or seen.has_landed
    for review in (review for review in seen.reviews if review.card.status not in FINISHED_STATUSES):
        is_current = _is_in_review(seen) and review in seen.current_reviews
        if is_current and review.verdict and review.can_be_done:
            return Move(review.card, Status.DONE)
        if not is_current or (is_overruled and not (seen.has_landed and review.card.is_filed_by_us)):
            return Move(review.card, Status.CANCELED)
    return None


def _decide(seen: Observed, settings: LoopSettings) -> Action | None:
    job, card, state = seen.job, seen.card, seen.job.state
    if seen.landing and seen.landing.is_active:
        return None if may_land(job, card) else StopLanding(seen.landing.id)
    if card is None or not _is_ours(seen) or card.status == Status.CANCELED:
        return CardEnded()
    if card.status == Status.DONE:
        return _when_done(seen, settings)
    if isinstance(state, Returned) and (card.status, card.round) == (Status.IN_PROGRESS, job.spec.claim.round + 1):
        return Move(card, Status.TODO)  # the second half of sending it back
    if not _is_in_review(seen):
        return None
    if isinstance(state, Returned):
        return SendBack(state.why, state.purpose)
    if isinstance(state, Landed):
        return MarkDone() if seen.last_verdict == Verdict.APPROVE or card.acceptance_mode == "off" else FileApproval()
    if seen.has_landed:
        return WorkMerged()
    if isinstance(state, Landing):
        return _send_back(job, seen.landing_failure, settings) if seen.landing_failure else LandingReleased()
    return _review_and_accept(seen, card, settings)


def _review_and_accept(seen: Observed, card: Card, settings: LoopSettings) -> Action | None:
    """Take a card that is in review, and has no landing, as far as its acceptance."""
    job, is_accepted = seen.job, isinstance(seen.job.state, Accepted)
    if not (settings.workflow or job.accepted_by):
        return AcceptanceWithdrawn() if is_accepted else None
    # A squash changes no content, so it does not undo a human's acceptance.
    if seen.has_outdated_work or (seen.was_squashed and not job.accepted_by):
        why = "A card before this one has changed, so this one is brought up to date and checked again."
        return WorkReturned(why, Return.RESTACK)
    if job.accepted_by:
        return _land(seen)
    reviews = seen.current_reviews
    if seen.last_verdict == Verdict.REJECT:
        findings = findings_of(next(review for review in reversed(reviews) if review.verdict).conclusion)
        return _send_back(job, f"The review rejected it:\n{findings}", settings)
    review = None
    if card.acceptance_mode != "off" and job.worktree and not job.spec.card.script:
        if not reviews:
            return AskForReview()
        is_open = reviews[-1].card.status in (Status.TODO, Status.IN_PROGRESS)
        review = (
            ReviewState.APPROVED if seen.last_verdict else ReviewState.PENDING if is_open else ReviewState.NO_VERDICT
        )
    is_held = settings.hold_on_warnings and job.holding_warning
    mode_accepts = card.acceptance_mode != "human" and review in (ReviewState.APPROVED, None) and not is_held
    if is_accepted:
        return _land(seen) if mode_accepts else AcceptanceWithdrawn()
    if review != job.review:
        return ReviewAsked() if review == ReviewState.PENDING else ReviewEnded(review)
    return WorkAccepted(by=None) if mode_accepts else None


def _land(seen: Observed) -> QueueLanding | Deferred:
    before = seen.unlanded_predecessors
    if seen.has_lost_branch:
        reason = (
            f"Its branch is gone. Bring it back at {seen.job.delivery and seen.job.delivery.tip}, or cancel the card."
        )
        return Deferred(Wait.of(WaitCode.BRANCH_GONE, reason))
    if cancelled := [card.identifier for card in before if card.status == Status.CANCELED]:
        reason = f"It comes after {cancelled[0]}, which was cancelled. Retry that card, or cancel this one."
        return Deferred(Wait.of(WaitCode.PREDECESSOR_STUCK, reason, remedy=f"meerkat retry {cancelled[0]}"))
    if before:
        reason = f"It is accepted, and lands after {', '.join(card.identifier for card in before)}."
        return Deferred(Wait.of(WaitCode.LANDS_AFTER, reason))
    return QueueLanding()


def _send_back(job: JobRecord, why: str, settings: LoopSettings) -> Rework | WorkReturned:
    """Send the card back for rework. Block it instead if it is a script, or has used up REWORK_MAX_ROUNDS."""
    if job.spec.card.script:  # it would only do the same again
        return WorkReturned(why, Return.BLOCK)
    if job.tries.rejections >= settings.rework_max_rounds:
        return WorkReturned(
            f"It has been sent back {job.tries.rejections} times (REWORK_MAX_ROUNDS). {why}", Return.BLOCK
        )
    return Rework(why)


def _when_done(seen: Observed, settings: LoopSettings) -> Action | None:
    """Clean up after a card that is done. If someone closed it on the board by hand, land it first."""
    state = seen.job.state
    if seen.has_landed:
        return CleanUp() if isinstance(state, Landed | Returned) else WorkMerged()
    if seen.landing_failure:
        return CardEnded(f"It is done, but could not be merged. {seen.landing_failure}")
    if seen.has_outdated_work:
        return CardEnded("It is done, but not merged: a card before it has been reworked.")
    if isinstance(state, Returned):
        return CardEnded(f"It is done, but not merged, since it had been sent back. {state.why}")
    if not settings.workflow:
        return CardEnded()
    if isinstance(state, Landing):
        return LandingReleased()
    return _land(seen) if isinstance(state, Accepted) else WorkAccepted(by=None)


def _is_ours(seen: Observed) -> bool:
    return seen.card is not None and (seen.card.mark or "") == seen.job.spec.claim.mark


def _is_in_review(seen: Observed) -> bool:
    """Whether the card is in review for this very delivery."""
    card = seen.card
    return (
        card is not None
        and _is_ours(seen)
        and (card.status, card.round) == (Status.IN_REVIEW, seen.job.spec.claim.round)
    )
