"""What becomes of a delivered card: review, rework, landing and closing. Pure.

It names one action at a time from the state of the cards alone, so after a crash the same question has the same answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from loopstate.job import Job, Result, Return, ReviewState
from supervisor.foundation.card import Card
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, FINISHED_STATUSES, Status
from supervisor.loop.verdicts import Verdict, findings_of, read_verdict

LANDS_AFTER = "It is accepted, and lands after "  # how the reason begins, if only the order holds a card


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
class Facts:
    job: Job
    card: Card | None
    reviews: Sequence[Review] = ()  # oldest first
    landing: Job | None = None  # of this delivery
    is_merged: bool = False  # its work is on the merge branch, whoever put it there
    unlanded_predecessors: Sequence[Card] = ()
    holds_old_work: bool = False  # of a predecessor that has been reworked since
    was_squashed: bool = False  # a predecessor landed as other commits than those that it builds on
    has_lost_branch: bool = False


@dataclass(frozen=True)
class Note:
    """Change our own record of the card."""

    fields: dict[str, object]


@dataclass(frozen=True)
class Move:
    card: Card
    to: Status


@dataclass(frozen=True)
class AskForReview:
    pass


@dataclass(frozen=True)
class SendBack:
    """Comment, and take the card out of review."""


@dataclass(frozen=True)
class Land:
    pass


@dataclass(frozen=True)
class StopLanding:
    pass


@dataclass(frozen=True)
class FileApproval:
    """The board closes no card without an approving review, so where no agent gave one, we do."""


@dataclass(frozen=True)
class Accept:
    pass


@dataclass(frozen=True)
class Retire:
    """Remove the worktree of a card that has landed, and close our record."""


Action = Note | Move | AskForReview | SendBack | Land | StopLanding | FileApproval | Accept | Retire


def next_action(facts: Facts, settings: LoopSettings) -> Action | None:
    job, card = facts.job, facts.card
    is_ours = card is not None and (card.mark or "") == job.order.mark
    stands = card is not None and is_ours and card.round == job.order.round
    is_in_review = card is not None and stands and card.status == Status.IN_REVIEW
    has_landed = facts.is_merged or (facts.landing is not None and facts.landing.result == Result.PASSED)
    is_overruled = bool(job.sent_back or job.accepted_by or has_landed)

    for review in (review for review in facts.reviews if review.card.status not in FINISHED_STATUSES):
        is_current = is_in_review and review.card.review_round == job.order.round
        if is_current and review.verdict and review.can_be_done:
            return Move(review.card, Status.DONE)
        if not is_current or (is_overruled and not (has_landed and review.card.is_filed_by_us)):
            return Move(review.card, Status.CANCELED)

    if facts.landing and facts.landing.is_active:
        return None if may_land(job, card) else StopLanding()
    if card is None or not is_ours or card.status == Status.CANCELED:
        return Note({"is_closed": True})
    if card.status == Status.DONE:
        return _after_done(facts, settings, has_landed)
    if job.sent_back and card.status == Status.IN_PROGRESS and card.round == job.order.round + 1:
        return Move(card, Status.TODO)
    if not is_in_review:
        return None
    if job.sent_back:
        return SendBack()
    if has_landed:
        is_approved = _verdict(facts) == Verdict.APPROVE
        return Accept() if is_approved or card.acceptance_mode == "off" else FileApproval()
    return _while_in_review(facts, card, settings)


def may_land(job: Job, card: Card | None) -> bool:
    if card is None or ((card.mark or ""), card.round) != (job.order.mark, job.order.round):
        return False
    return card.status in DELIVERED_STATUSES and job.is_delivered and not job.sent_back


def _after_done(facts: Facts, settings: LoopSettings, has_landed: bool) -> Action | None:
    """A card that was closed on the board by hand is landed too."""
    if has_landed:
        return Retire()
    if facts.landing and facts.landing.result == Result.FAILED:
        return Note({"is_closed": True, "reason": f"It is done, but could not be merged. {facts.landing.reason}"})
    if facts.holds_old_work:
        return Note({"is_closed": True, "reason": "It is done, but not merged: a card before it has been reworked."})
    return _land(facts) if settings.workflow else Note({"is_closed": True})


def _while_in_review(facts: Facts, card: Card, settings: LoopSettings) -> Action | None:
    job, verdict = facts.job, _verdict(facts)
    if facts.landing and facts.landing.result == Result.FAILED:
        return _return(job, facts.landing.reason or "It could not be landed.", settings)
    if not (settings.workflow or job.accepted_by):
        return None
    # A squash changes no content, so it does not undo an acceptance.
    if facts.holds_old_work or (facts.was_squashed and not job.accepted_by):
        why = "A card before this one has changed, so this one is brought up to date and checked again."
        return Note({"sent_back": why, "returned_for": Return.RESTACK})
    if job.accepted_by:
        return _land(facts)
    reviews = _current(facts)
    if verdict == Verdict.REJECT:
        findings = findings_of(next(review for review in reversed(reviews) if review.verdict).conclusion)
        return _return(job, f"The review rejected it:\n{findings}", settings)
    has_reviewer = card.acceptance_mode != "off" and bool(job.tree) and not job.order.script
    if has_reviewer and not reviews:
        return AskForReview()
    state = None
    if has_reviewer:
        is_open = reviews[-1].card.status in (Status.TODO, Status.IN_PROGRESS)
        state = ReviewState.APPROVED if verdict else ReviewState.PENDING if is_open else ReviewState.NO_VERDICT
    if state != job.review:
        return Note({"review": state})
    return _land(facts) if card.acceptance_mode != "human" and state in (ReviewState.APPROVED, None) else None


def _land(facts: Facts) -> Action | None:
    before = facts.unlanded_predecessors
    if facts.has_lost_branch:
        reason = f"Its branch is gone. Bring it back at {facts.job.tree and facts.job.tree.head}, or cancel the card."
    elif cancelled := [card.identifier for card in before if card.status == Status.CANCELED]:
        reason = f"It comes after {cancelled[0]}, which was cancelled. Retry that card, or cancel this one."
    elif before:
        reason = f"{LANDS_AFTER}{', '.join(card.identifier for card in before)}."
    else:
        return Land()
    return None if facts.job.reason == reason else Note({"reason": reason})


def _return(job: Job, why: str, settings: LoopSettings) -> Note:
    """A script would only do the same again."""
    if job.order.script:
        return Note({"sent_back": why, "returned_for": Return.BLOCK})
    if job.rejections >= settings.rework_max_rounds:
        why = f"It has been sent back {job.rejections} times (REWORK_MAX_ROUNDS). {why}"
        return Note({"sent_back": why, "returned_for": Return.BLOCK})
    return Note({"sent_back": why, "returned_for": Return.REWORK, "rejections": job.rejections + 1})


def _current(facts: Facts) -> list[Review]:
    return [review for review in facts.reviews if review.card.review_round == facts.job.order.round]


def _verdict(facts: Facts) -> Verdict | None:
    return next((review.verdict for review in reversed(_current(facts)) if review.verdict), None)
