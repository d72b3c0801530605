"""What becomes of a delivered card: review, acceptance, landing, rework and closing. Pure.

``next_action`` names one action at a time from what was observed, so after a crash the same question gets the same
answer. An action is either an event for the card's job, or an effect on the board or the repository. The review itself
is ``jobs/types/reviewer.py``, and the landing is ``jobs/types/landing.py``. A human's decision arrives as the job's
state, which ``operations/deciding.py`` has stored.
"""

from dataclasses import dataclass

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import (
    Accepted,
    Delivered,
    Delivery,
    Ending,
    Failed,
    Landed,
    Landing,
    Outdated,
    Phase,
    Proposed,
    Return,
    Returned,
    Reviewing,
    ReviewState,
    Succeeded,
    Unconfirmed,
)
from loopstate.lifecycle.transitions import (
    AcceptanceWithdrawn,
    CardEnded,
    Deferred,
    Event,
    LandingReleased,
    ReviewAsked,
    ReviewEnded,
    RoundRenewed,
    WaitEnded,
    WorkAccepted,
    WorkLeftTarget,
    WorkMerged,
    WorkProposed,
    WorkReturned,
)
from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.card import Card
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, SCRIPT_KIND, Status
from supervisor.loop.acceptance import on_forge
from supervisor.loop.acceptance.observed import Merge, Observed
from supervisor.loop.board_sync.verdicts import Verdict, findings_of
from supervisor.loop.host.branches import BranchFault
from supervisor.loop.jobs.landing_terms import may_land
from supervisor.loop.jobs.notes import has_unread_note
from supervisor.loop.jobs.types.landing import merged_in


@dataclass(frozen=True)
class Move:
    card: Card
    to: Status


@dataclass(frozen=True)
class AskForReview:
    """Create a review card. It is admitted like any card, and becomes a job of ``jobs/types/reviewer.py``."""


@dataclass(frozen=True)
class DoubtMerge:
    """Warn that the merge branch gained the work through a run, and leave the card to a human."""

    target: str


@dataclass(frozen=True)
class ReportAgain:
    """Bring a blocked card back to review with a report of the same work, since only from there can it be done."""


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
    """Create a job of ``jobs/types/landing.py``, and store ``LandingQueued``."""


@dataclass(frozen=True)
class StopLanding:
    """If it leads a batch, its other cards then get a new one."""

    landing_id: str


@dataclass(frozen=True)
class FileApproval:
    """The board closes no card without an approving review, so where no agent gave one, we do."""


@dataclass(frozen=True)
class MakeWay:
    """The card is the pick among its rivals, so cancel the others."""


@dataclass(frozen=True)
class LeaveUnreviewed:
    """A card that recurs has found nothing to change. In the mode `off`, the board closes it with nobody's approval."""


@dataclass(frozen=True)
class MarkDone:
    pass


@dataclass(frozen=True)
class CleanUp:
    """Remove the worktree of a card that has landed, and close its job."""


OnBoard = Move | AskForReview | ReportAgain | SendBack | FileApproval | MakeWay | LeaveUnreviewed | MarkDone
Action = Event | OnBoard | DoubtMerge | Rework | QueueLanding | StopLanding | CleanUp | on_forge.Action


def next_action(seen: Observed, settings: LoopSettings) -> Action | None:
    action, wait = _finish_reviews(seen) or _decide(seen, settings), seen.job.wait
    if isinstance(action, Deferred) and action.wait == wait:
        return None
    return action or (WaitEnded() if wait else None)


def _finish_reviews(seen: Observed) -> Move | None:
    """Close a review card that has given its verdict, and cancel one whose verdict no longer matters."""
    is_overruled = isinstance(seen.job.state, Returned | Unconfirmed) or bool(seen.job.accepted_by) or seen.has_landed
    for review in (review for review in seen.reviews if review.is_open):
        is_current = _is_in_review(seen) and review in seen.current_reviews
        if is_current and review.verdict and review.can_be_done:
            return Move(review.card, Status.DONE)
        if not is_current or (is_overruled and not (seen.has_landed and review.card.is_filed_by_us)):
            return Move(review.card, Status.CANCELED)
    return None


def _decide(seen: Observed, settings: LoopSettings) -> Action | None:
    """The functions that follow are in the order in which a card meets them. Those for its detours come last."""
    job, card, state = seen.job, seen.card, seen.job.state
    if seen.landing and seen.landing.is_active:
        if not may_land(job, card, is_batched=seen.is_batched):
            return StopLanding(seen.landing.id)
        return Deferred(job.wait) if job.wait and isinstance(state, Accepted) else None  # its batch may yet be halved
    if (
        card
        and card.awaits_pick
        and _is_ours(seen)
        and card.status in DELIVERED_STATUSES
        and (job.is_accepted or job.has_landed)
    ):
        return MakeWay()
    if card is None or not _is_in_review(seen):
        return _when_out_of_review(seen, settings)
    match state:
        case Delivered() | Reviewing() | Accepted() | Proposed() | Unconfirmed() if seen.merge:
            return _when_found_merged(seen, seen.merge)
        case Delivered() | Reviewing() | Accepted():
            return _review_and_accept(seen, card, settings)
        case Proposed():
            return _follow(seen, card, settings)
        case Landing():
            return _merged(seen) if seen.has_landed else _when_not_landed(seen, settings)
        case Landed():
            return _close(seen, card)
        case Returned():
            return SendBack(state.why, state.purpose)
    return WorkLeftTarget() if seen.is_compared else None  # it was unconfirmed, and is no longer merged


def _review_and_accept(seen: Observed, card: Card, settings: LoopSettings) -> Action | None:
    """Take a card that is in review, and has no landing, as far as its acceptance."""
    job, is_accepted = seen.job, isinstance(seen.job.state, Accepted)
    if not job.accepted_by and has_unread_note(job, card):
        return WorkReturned("A note came just as it was delivered.", Return.REWORK)
    if job.work.found_nothing and not job.holding_warning(hold_on_warnings=True):
        return WorkMerged() if card.acceptance_mode == "off" else LeaveUnreviewed()
    if seen.consent_of:
        return WorkAccepted(seen.consent_of)
    if not (settings.workflow or job.accepted_by or card.research):
        return AcceptanceWithdrawn() if is_accepted else _propose(seen)
    if job.accepted_by and seen.lands_by_pull_request:
        return _land(seen)
    # A squash changes no content, so it does not undo a human's acceptance.
    if seen.has_outdated_work or (seen.was_squashed and not job.accepted_by):
        why = "A card before this one has changed, so this one is brought up to date and checked again."
        return WorkReturned(why, Return.RESTACK)
    if job.accepted_by:
        return _land(seen)
    reviews = seen.current_reviews
    if seen.last_verdict == Verdict.REJECT:
        findings = findings_of(next(review for review in reversed(reviews) if review.verdict).conclusion)
        return _rework_or_block(job, f"The review rejected it:\n{findings}", settings)
    review, is_held = None, job.holding_warning(settings.hold_on_warnings or seen.is_pushed_to_land)
    # A second approval of the same work would cost money, and mislead the human who has to decide anyway.
    is_repeat = job.repeats_approved_work and not reviews and (is_held or card.acceptance_mode == "human")
    if card.acceptance_mode != "off" and job.worktree and not (job.spec.card.script or is_repeat):
        if not reviews:
            return AskForReview()
        is_open = reviews[-1].card.status in (Status.TODO, Status.IN_PROGRESS)
        review = (
            ReviewState.APPROVED if seen.last_verdict else ReviewState.PENDING if is_open else ReviewState.NO_VERDICT
        )
    mode_accepts = card.acceptance_mode != "human" and review in (ReviewState.APPROVED, None) and not is_held
    if is_accepted:
        return _land(seen) if mode_accepts else AcceptanceWithdrawn()
    if review != job.review:
        return ReviewAsked() if review == ReviewState.PENDING else ReviewEnded(review)
    if seen.lands_by_pull_request:
        return _propose(seen) if review in (ReviewState.APPROVED, None) else None
    return WorkAccepted(by=None) if mode_accepts else None


def _propose(seen: Observed) -> WorkProposed | None:
    if seen.card and seen.card.awaits_pick:
        return None
    return on_forge.propose(seen) if seen.lands_by_pull_request and isinstance(seen.job.state, Delivered) else None


def _follow(seen: Observed, card: Card, settings: LoopSettings) -> Action | None:
    if seen.forge is None:
        reason = "Its project or its remote cannot be read, so its pull request is not followed."
        return Deferred(Wait.of(WaitCode.REMOTE, reason))
    action = on_forge.follow(seen, seen.forge, card, settings)
    if isinstance(action, on_forge.BringUpToDate) and action.is_counted:
        last = _rework_or_block(seen.job, action.why, settings)
        return action if isinstance(last, Rework) else last
    return action


def _land(seen: Observed) -> Action:
    before, name, tip = seen.unlanded_predecessors, seen.job.identifier, seen.job.accepted and seen.job.accepted.tip
    if seen.branch_fault == BranchFault.GONE:
        branch = seen.job.spec_about().subjects[0].branch
        reason = f"Its branch is gone. Bring it back with `git branch {branch} {tip}`, or cancel the card."
        is_done = seen.card and seen.card.status == Status.DONE  # and so can no longer be cancelled
        return Deferred(Wait.of(WaitCode.BRANCH_GONE, reason, remedy=f"meerkat accept {name}" if is_done else None))
    if seen.branch_fault == BranchFault.REWRITTEN:
        reason = (
            f"Its branch no longer has the commit that was accepted, {str(tip)[:10]}. "
            f"To land the branch as it is now: meerkat accept {name}"
        )
        return Deferred(Wait.of(WaitCode.BRANCH_REWRITTEN, reason))
    if seen.lands_by_pull_request:
        return on_forge.propose(seen) or AcceptanceWithdrawn()
    if cancelled := [card.identifier for card in before if card.status == Status.CANCELED]:
        reason = f"It comes after {cancelled[0]}, which was cancelled. Retry that card, or cancel this one."
        return Deferred(Wait.of(WaitCode.PREDECESSOR_STUCK, reason, remedy=f"meerkat retry {cancelled[0]}"))
    if before:
        reason = f"It is accepted, and lands after {', '.join(card.identifier for card in before)}."
        return Deferred(Wait.of(WaitCode.LANDS_AFTER, reason))
    return QueueLanding()


def _merged(seen: Observed) -> WorkMerged:
    job, landing = seen.job, seen.landing
    if landing and isinstance(landing.state, Succeeded):
        commit, work = merged_in(landing), Delivery(landing.subject.start, landing.subject.tip)
        branch = landing.spec.landing.merge_ref
    else:
        assert seen.merge
        commit, work, branch = seen.merge.target, seen.merge.work, seen.merge.branch
    return WorkMerged(commit, None if work == job.delivery else work, branch)


def _close(seen: Observed, card: Card) -> Action:
    """Get a card whose work has landed through the board's gates."""
    if not set(card.criteria) <= set(seen.job.spec.card.criteria):
        # Its report must answer every criterion, and a second report needs a new round, which blocking it begins.
        return Move(card, Status.BLOCKED)
    return MarkDone() if seen.last_verdict == Verdict.APPROVE or card.acceptance_mode == "off" else FileApproval()


def _when_done(seen: Observed, settings: LoopSettings) -> Action | None:
    """Clean up after a card that is done. If someone closed it on the board by hand, land it first."""
    state = seen.job.state
    retry = f"To have it worked on again: meerkat retry {seen.job.identifier}"
    if seen.has_landed:
        return CleanUp() if isinstance(state, Landed | Returned) else _merged(seen)
    if seen.landing_failure:
        return CardEnded(f"It is done, but could not be merged. {retry}\n{seen.landing_failure.reason}")
    if seen.has_outdated_work:
        return CardEnded(f"It is done, but not merged: a card before it has been reworked. {retry}")
    if isinstance(state, Returned):
        return CardEnded(f"It is done, but not merged, since it had been sent back. {retry}\n{state.why}")
    if not (settings.workflow or seen.job.accepted_by):
        return CardEnded(ending=Ending.UNMERGED)
    if isinstance(state, Proposed) and seen.card:
        return _follow(seen, seen.card, settings)
    if seen.is_pushed_to_land and not seen.job.accepted_by and (warning := seen.job.holding_warning(True)):
        return CardEnded(
            f"It is done, but not pushed. To push it: meerkat accept {seen.job.identifier}\n{warning.text}"
        )
    if isinstance(state, Landing):
        return LandingReleased()
    return _land(seen) if isinstance(state, Accepted) else WorkAccepted(by=None)


def _when_not_landed(seen: Observed, settings: LoopSettings) -> Action:
    """What follows a landing that has ended without landing."""
    match seen.landing_failure:
        case Outdated(reason, onto):
            return WorkReturned(reason, Return.RESTACK, onto)
        case Failed(reason) if seen.card and seen.card.reverts and seen.job.spec.agent.kind == SCRIPT_KIND:
            remedy = f"To have an agent mend the revert: meerkat retry {seen.job.identifier}"  # none was asked for
            return WorkReturned(f"{reason}\n{remedy}", Return.BLOCK)
        # On a fresh base a script meets no conflict, but it would only fail its checks again.
        case Failed(reason, step) if seen.job.spec.card.script and step != Phase.PREPARE:
            return WorkReturned(reason, Return.BLOCK)
        case Failed(reason):
            return _rework_or_block(seen.job, reason, settings)
    return LandingReleased()


def _rework_or_block(job: JobRecord, why: str, settings: LoopSettings) -> Rework | WorkReturned:
    """Send the card back for rework. Block it instead if it has used up REWORK_MAX_ROUNDS."""
    if job.tries.rejections >= settings.rework_max_rounds:
        return WorkReturned(
            f"It has been sent back {job.tries.rejections} times (REWORK_MAX_ROUNDS). {why}", Return.BLOCK
        )
    return Rework(why)


def _when_found_merged(seen: Observed, merge: Merge) -> Action | None:
    if not seen.is_in_doubt:
        return _merged(seen)
    return None if isinstance(seen.job.state, Unconfirmed) else DoubtMerge(merge.target)


def _when_out_of_review(seen: Observed, settings: LoopSettings) -> Action | None:
    job, card = seen.job, seen.card
    if card is None or not _is_ours(seen):
        return CardEnded(ending=Ending.LOST)
    if card.status == Status.DONE:
        return _when_done(seen, settings)
    if card.status == Status.CANCELED:
        too_late = "It was cancelled on the board after its work had landed."
        return CardEnded(too_late if seen.has_landed else None, Ending.CANCELLED)
    if isinstance(job.state, Returned) and (card.status, card.round) == (Status.IN_PROGRESS, job.spec.claim.round + 1):
        return Move(card, Status.TODO)  # the second half of sending it back
    return _when_blocked(job, card) if card.status == Status.BLOCKED else _when_moved_away(job, card)


def _when_blocked(job: JobRecord, card: Card) -> Action | None:
    """A blocked card stays so, unless a human has accepted it since, or its work has landed."""
    if card.round == job.spec.claim.round and (job.is_accepted or job.has_landed):
        return ReportAgain()
    return RoundRenewed() if isinstance(job.state, Landed) else _when_moved_away(job, card)


def _when_moved_away(job: JobRecord, card: Card) -> Deferred | None:
    """Someone has taken the card out of review on the board. An `accept` that waits for it must hear of that."""
    reason = f"It was moved to {card.status} on the board."
    return Deferred(Wait.of(WaitCode.ELSEWHERE, reason)) if job.is_accepted else None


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
