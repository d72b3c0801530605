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
from loopstate.pull_requests import PullRequest
from supervisor.foundation.card import Card
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, FINISHED_STATUSES
from supervisor.loop.board_sync.verdicts import Verdict, read_verdict
from supervisor.loop.host.branches import BranchFault


@dataclass(frozen=True)
class Review:
    card: Card
    conclusion: str = ""
    can_be_done: bool = True  # a role's own rejection lists what is not met, and so can only be cancelled

    @property
    def is_open(self) -> bool:
        return self.card.status not in FINISHED_STATUSES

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
class OnForge:
    """What decides whether proposed work can be pushed."""

    merge_branch: str
    target: str  # that branch's commit on the remote
    base: str | None  # that the pull request is to have. None while it must wait for its predecessors
    has_unsent: bool = False  # a push or a merge is in the outbox
    has_foreign_start: bool = False  # merging it into the merge branch would bring more than its own commits
    has_users_commits: bool = False  # that they have not pushed
    lacks_others_commits: bool = False  # that are on its pull request


@dataclass(frozen=True)
class Observed:
    job: JobRecord
    card: Card | None
    reviews: Sequence[Review] = ()  # oldest first
    landing: JobRecord | None = None  # of this delivery, or of the batch that it is in
    merge: Merge | None = None
    may_be_a_runs_merge: bool = False  # that of a reviewer, or of a card that builds on this one
    is_compared: bool = True  # false if the repository could not be read
    unlanded_predecessors: Sequence[Card] = ()
    has_outdated_work: bool = False  # of a predecessor that has been reworked since
    was_squashed: bool = False  # a predecessor landed as other commits than those that this card builds on
    branch_fault: BranchFault | None = None
    is_pushed_to_land: bool = False  # its project follows the remote
    lands_by_pull_request: bool = False
    pull: PullRequest | None = None
    forge: OnForge | None = None  # only for proposed work
    consent_of: str | None = None  # a human who has accepted the same changes before they were brought up to date

    @property
    def has_landed(self) -> bool:
        has_passed = self.landing is not None and isinstance(self.landing.state, Succeeded)
        return has_passed or isinstance(self.job.state, Landed) or (self.merge is not None and not self.is_in_doubt)

    @property
    def is_batched(self) -> bool:
        """Whether it is in the batch of another card's landing."""
        return self.landing is not None and self.landing.card_id != self.job.id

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
