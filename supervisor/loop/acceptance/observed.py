"""What is known of a delivered card at one moment. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import (
    Delivered,
    Delivery,
    Failed,
    Landed,
    Outdated,
    Reviewing,
    Succeeded,
    Unconfirmed,
)
from supervisor.foundation.card import Card
from supervisor.foundation.vocabulary import DELIVERED_STATUSES
from supervisor.loop.board_sync.verdicts import Verdict, read_verdict
from supervisor.loop.host.branches import BranchFault


@dataclass(frozen=True)
class Review:
    card: Card
    conclusion: str = ""
    can_be_done: bool = True  # a role's own rejection lists what is not met, and so can only be cancelled

    @property
    def verdict(self) -> Verdict | None:
        """The board goes by the first line. A role's reviewer files its own text, whose rest may take that back."""
        if self.card.status not in DELIVERED_STATUSES:
            return None
        first = read_verdict(self.conclusion.lstrip().partition("\n")[0])
        return first if first != Verdict.APPROVE or read_verdict(self.conclusion) == first else None


@dataclass(frozen=True)
class Merge:
    """Work that was found on the merge branch, whoever put it there."""

    target: str  # that branch's commit
    work: Delivery
    branch: str | None = None


@dataclass(frozen=True)
class Observed:
    job: JobRecord
    card: Card | None
    reviews: Sequence[Review] = ()  # oldest first
    landing: JobRecord | None = None  # of this delivery
    merge: Merge | None = None
    may_be_a_runs_merge: bool = False  # that of a reviewer, or of a card that builds on this one
    is_compared: bool = True  # false if the repository could not be read
    unlanded_predecessors: Sequence[Card] = ()
    has_outdated_work: bool = False  # of a predecessor that has been reworked since
    was_squashed: bool = False  # a predecessor landed as other commits than those that this card builds on
    branch_fault: BranchFault | None = None

    @property
    def has_landed(self) -> bool:
        has_passed = self.landing is not None and isinstance(self.landing.state, Succeeded)
        return has_passed or isinstance(self.job.state, Landed) or (self.merge is not None and not self.is_in_doubt)

    @property
    def is_in_doubt(self) -> bool:
        """Whether a merge may be the doing of a run, and so is nobody's consent."""
        is_undecided = isinstance(self.job.state, Delivered | Reviewing)
        return isinstance(self.job.state, Unconfirmed) or (is_undecided and self.may_be_a_runs_merge)

    @property
    def landing_failure(self) -> Failed | Outdated | None:
        state = self.landing and self.landing.state
        return state if isinstance(state, Failed | Outdated) else None

    @property
    def current_reviews(self) -> list[Review]:
        return [review for review in self.reviews if review.card.review_round == self.job.spec.claim.round]

    @property
    def last_verdict(self) -> Verdict | None:
        return next((review.verdict for review in reversed(self.current_reviews) if review.verdict), None)
