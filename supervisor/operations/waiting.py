"""Why a card is not running, and what would let it run."""

import time
from dataclasses import dataclass

from loopstate.job import Job, Result, ReviewState
from loopstate.outbox import Letter
from loopstate.queue import Wait
from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, NO_SUPERVISOR, Status
from supervisor.loop.acceptance import LANDS_AFTER
from supervisor.loop.budget import why_card_is_capped
from supervisor.loop.questions import asks, written_question

RETRY_WITH = "Queue it again with: "


@dataclass(frozen=True)
class Waiting:
    text: str | None = None
    asks: bool = False
    ends_with_retry: bool = False  # the card is queued, and a retry would let it start
    is_stuck: bool = False  # the card is queued, and waits for something that will not come by itself


def why_waiting(
    card: Card,
    job: Job | None,
    wait: Wait | None,
    letters: list[Letter],
    *,
    has_supervisor: bool,
    has_run: bool,
    landing: Job | None,
) -> Waiting:
    own = job if job and job.order.mark == (card.mark or "") and job.result != Result.DROPPED else None
    if card.status == Status.BLOCKED:
        reason = (own and (own.sent_back or own.reason)) or "It was blocked on the board; see its comments."
        return Waiting(_with_retry(card, reason))
    if card.status == Status.BACKLOG:
        return Waiting(f"It is in the backlog. Queue it with: meerkat retry {card.identifier}")
    if card.status == Status.AWAITING:
        return _asking(card, own.reason if own and own.result == Result.ASKED else "see its comments.")
    if card.status in DELIVERED_STATUSES and own and not own.is_active:
        return Waiting(_after_delivery(own, wait, landing, has_supervisor))
    if card.status == Status.IN_PROGRESS and own and has_run and (asked := written_question(own)):
        return _asking(card, asked)
    if card.status not in (Status.TODO, Status.IN_PROGRESS) or has_run:
        return Waiting()
    return _before_its_run(card, job, wait, letters, has_supervisor)


def lands_unaided(config: Config, card: Card, job: Job | None, landing: Job | None) -> bool:
    """Whether a card that is in review will be done without the user."""
    if job is None or not job.is_delivered or (landing and landing.is_parked and landing.reason):
        return False
    if job.reason:
        return job.reason.startswith(LANDS_AFTER)
    is_automatic = config.loop.workflow and card.acceptance_mode != "human" and job.review != ReviewState.NO_VERDICT
    return is_automatic or bool(job.accepted_by)


def why_capped(config: Config, store: Store, card: Card, job: Job | None) -> str | None:
    """A card's own budget is the one limit that no time lifts, so it needs the user whatever else holds the card."""
    if job is None:
        return None
    wants_agent = (
        (card.status == Status.TODO and not job.is_running)
        or (card.status == Status.IN_PROGRESS and job.is_parked and job.agent_ahead)
        or (card.status == Status.IN_REVIEW and review_of(job) == ReviewState.PENDING)
    )
    return why_card_is_capped(config.loop, store.spending.on_card(card.id)) if wants_agent else None


def review_of(job: Job | None) -> ReviewState | None:
    """The record outlasts what it describes: the work may have gone back, or a human has cut the review short."""
    if job is None or not job.is_delivered or job.sent_back:
        return None
    return None if job.accepted_by and job.review == ReviewState.PENDING else job.review


def stage_of(card: Card, job: Job | None, landing: Job | None) -> str | None:
    """How far a card that is in review has come, in the words that every view uses."""
    if card.status != Status.IN_REVIEW or job is None or not job.is_delivered or job.sent_back:
        return None
    if landing and (landing.is_running or landing.result == Result.PASSED):
        return "landing"
    if landing or job.accepted_by or (job.reason or "").startswith(LANDS_AFTER):
        return "accepted"
    return "review pending" if job.review == ReviewState.PENDING else job.review


def _with_retry(card: Card, reason: str) -> str:
    return f"{reason}\n{RETRY_WITH}meerkat retry {card.identifier}"


def _asking(card: Card, question: str | None) -> Waiting:
    return Waiting(f"It {asks(card.identifier, question)}", asks=True)


def _after_delivery(job: Job, wait: Wait | None, landing: Job | None, has_supervisor: bool) -> str | None:
    if landing and landing.is_parked and (reason := landing.reason or (wait and wait.reason)):
        return f"It is accepted, and waits to land. {reason}"
    if job.accepted_by and job.is_delivered and not (job.reason or has_supervisor):
        return f"It is accepted, and waits to land. {NO_SUPERVISOR}"
    if wait and job.review == ReviewState.PENDING and not job.reason:
        return f"Its review has not started. {wait.reason}"
    return job.reason


def _before_its_run(
    card: Card, job: Job | None, wait: Wait | None, letters: list[Letter], has_supervisor: bool
) -> Waiting:
    if refusal := next((letter.refusal for letter in letters if letter.refusal), None):
        return Waiting(_with_retry(card, refusal), ends_with_retry=True)
    is_active = job is not None and job.is_active
    if card.status == Status.IN_PROGRESS and not is_active and not letters:
        return Waiting(f"It is claimed by {card.holder or 'someone'}, and not through this supervisor.")
    reason, ends_with_retry = (wait.reason, wait.ends_with_retry) if wait else (None, False)
    if job and job.is_parked and not wait:
        reason, ends_with_retry = job.reason, job.not_before > time.time()
        if ends_with_retry:
            reason = f"{reason} Next try: {time.strftime('%H:%M:%S', time.localtime(job.not_before))}."
    elif letters and not is_active and card.status == Status.IN_PROGRESS:
        reason = "Its result is on its way to the board."
    if not has_supervisor:
        reason = f"{reason}\n{NO_SUPERVISOR}" if reason else NO_SUPERVISOR
    elif not (reason or is_active):
        reason = "It is queued, and the supervisor's next pass will look at it."
    return Waiting(reason, ends_with_retry=ends_with_retry, is_stuck=bool(wait and not wait.is_passing))
