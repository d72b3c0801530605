"""Whether a card is still ours. A claim's holder is only a name, so the mark in the card's ``meta`` decides."""

import os

from loopstate.lifecycle.record import Claim, JobRecord
from loopstate.lifecycle.states import AfterDelivery, Succeeded
from supervisor.foundation.card import Card
from supervisor.foundation.vocabulary import CLAIM_KEEPING_STATUSES, Status


def new_mark(loop_id: str) -> str:
    return f"{loop_id}:{os.urandom(8).hex()}"


def loop_of(mark: str) -> str:
    return mark.rpartition(":")[0]


def is_marked_elsewhere(card: Card, loop_id: str) -> bool:
    return card.mark is not None and loop_of(card.mark) != loop_id


def why_not_ours(card: Card | None, claim: Claim) -> str | None:
    """Why the card is no longer under this claim. One that its agent moved to review, or set to wait, still is."""
    if card is None:
        return "The card is gone from the board."
    if card.status == Status.CANCELED:
        return "The card was cancelled."
    if card.status not in CLAIM_KEEPING_STATUSES:
        return f"The card was moved to {card.status}."
    if card.mark != claim.mark or (card.holder and card.holder.casefold() != claim.actor.casefold()):
        return f"The card was taken over by {card.holder or 'someone else'}."
    if card.round != claim.round:
        return "The card went into a new round."
    return None


def has_forgotten_delivery(card: Card, job: JobRecord | None) -> bool:
    """Whether the card is still under the claim that we delivered, as on a board that was restored from a backup."""
    if job is None or not isinstance(job.state, AfterDelivery | Succeeded) or card.status != Status.IN_PROGRESS:
        return False
    return why_not_ours(card, job.spec.claim) is None
