"""Which SLA rows are open, and since when."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from supervisor.board.model import Actor, Task
from supervisor.foundation.vocabulary import Json, Status

TIMED_STATUSES = (Status.BLOCKED, Status.IN_REVIEW, Status.IN_PROGRESS)
TIMED_COMMENTS = ("confirm_request", "defect", "question")
_UNLIMITED_REASONS = ("dependency", "external", "resource")
_LEADERS_ROWS = ("blocked_clarification", "confirmation_gate", "defect_card_creation", "acceptance_card_creation")


@dataclass(frozen=True)
class Wait:
    row: str
    card: Task | None  # None where the whole board waits
    since: str | None
    since_kind: str
    has_limit: bool = True


def status_waits(card: Task, reviews: Sequence[Task]) -> Iterator[Wait]:
    if card.status == Status.BLOCKED:
        kind = "blocked_at" if card.blocked_at else "status_changed_at"
        has_limit = card.blocked_reason not in _UNLIMITED_REASONS
        yield Wait("blocked_clarification", card, card.blocked_at or card.status_changed_at, kind, has_limit)
    elif card.status == Status.IN_REVIEW and _lacks_review(card, reviews):
        yield Wait("acceptance_card_creation", card, card.status_changed_at, "status_changed_at")
    elif card.status == Status.IN_PROGRESS and not card.is_epic:
        yield Wait("heartbeat_stale", card, card.heartbeat_at, "heartbeat_at")


def comment_waits(card: Task, trail: Sequence[Json], leader: Actor | None, *, has_bug_card: bool) -> Iterator[Wait]:
    """``trail`` has the newest comment first."""

    def confirms(comment: Json) -> bool:
        is_leader = comment["author_id"] == leader.id if leader else comment["author_kind"] == "human"
        return bool(comment["kind"] == "confirm" and is_leader)

    # A defect is often found after its card is done.
    if (
        card.status != Status.CANCELED
        and not has_bug_card
        and (since := _oldest_open(trail, "defect", lambda _: False))
    ):
        yield Wait("defect_card_creation", card, since, "trail_event")
    if card.is_finished:
        return
    if since := _oldest_open(trail, "confirm_request", confirms):
        yield Wait("confirmation_gate", card, since, "gate_at")
    if since := _oldest_open(trail, "question", is_answer):
        yield Wait("question_stale", card, since, "trail_event")


def is_answer(comment: Json) -> bool:
    return comment["author_kind"] == "human" or comment["kind"] in ("decision", "confirm")


def leader_needed_since(waits: Sequence[Wait]) -> str | None:
    return min(
        (wait.since for wait in waits if wait.row in _LEADERS_ROWS and wait.has_limit and wait.since), default=None
    )


def _lacks_review(card: Task, reviews: Sequence[Task]) -> bool:
    if card.is_review or card.acceptance_mode == "off" or card.meta.get("run"):
        return False
    # A review with findings can never be done, so it ends as canceled, with its report.
    standing = (review for review in reviews if review.status != Status.CANCELED or review.report_latest_id)
    return all(review.review_round != card.delivery_round for review in standing)


def _oldest_open(trail: Sequence[Json], kind: str, settles: Callable[[Json], bool]) -> str | None:
    """The oldest, so that asking again does not restart the clock."""
    since = None
    for comment in trail:
        if comment["kind"] == kind:
            since = comment["created_at"]
        elif settles(comment):
            break
    return since
