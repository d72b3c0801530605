"""A human's decisions: accepting a card, rejecting it, and answering its question."""

from dataclasses import replace

from loopstate.job import Job, Phase, Return
from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status
from supervisor.loop import control
from supervisor.loop.deliveries import landing_id, landing_order
from supervisor.loop.workflow import returned_key, send_back
from supervisor.operations.connection import change_card, find_card


def _delivery(store: Store, card: Card, verb: str) -> Job | None:
    if card.type == "review":
        raise MeerkatError(f"{card.identifier} is a review. Name the card that it reviews.")
    if card.status != Status.IN_REVIEW:
        raise MeerkatError(f"{card.identifier} is {card.status}. Only a card that is in_review can be {verb}.")
    job = store.queue.job(card.id)
    return job if job and job.is_delivered and job.order.round == card.round else None


async def accept_card(config: Config, store: Store, board: BoardClient, ref: str) -> Card:
    """Record the decision. The supervisor merges, checks and closes the card."""
    card = await find_card(board, ref)
    if board.actor.kind != "human":
        raise MeerkatError(f"Only a human accepts a card, and TASKCTL_ACTOR_KIND says that this is {board.actor.kind}.")
    if card.status == Status.DONE:
        return card
    job = _delivery(store, card, "accepted")
    order = await landing_order(config, replace(job, accepted_by=board.actor.name), card) if job else None
    with store.change():
        if not (job and store.queue.amend(job, accepted_by=board.actor.name, reason=None)):
            raise MeerkatError(
                f"{card.identifier} has no checked work here. Accept it on the machine that its report names, "
                "or wait until its checks have ended."
            )
        if (landing := store.queue.job(landing_id(card.id))) and landing.is_parked:
            # It starts again, since the branch or the project may have changed while it waited.
            store.queue.amend(landing, not_before=0, phase=Phase.PREPARE, order=order)
    control.wake(config.state)
    return card


async def reject_card(config: Config, store: Store, board: BoardClient, ref: str, why: str) -> Card:
    """The card goes back to its agent's conversation, with these words."""
    if not why.strip():
        raise UsageError("The reason is empty. Say what must change; the agent gets those words.")

    card = await find_card(board, ref)
    job = _delivery(store, card, "rejected")
    # The comment first, so that it is in the human's name. From the record on, the supervisor would finish the rest.
    await board.comment_once(card.id, why, returned_key(card, Return.REWORK), kind="change")
    if job:
        with store.change():
            store.queue.amend(job, sent_back=why, returned_for=Return.REWORK, accepted_by=None)

    async def reject(now: Card) -> Card:
        if now.status == Status.IN_REVIEW and now.round == card.round:
            await send_back(board, now, why, Return.REWORK, board.actor)
        elif now.status == Status.IN_PROGRESS and (now.round, now.mark) == (card.round + 1, card.mark):
            await board.move(now, Status.TODO)
        return now

    await change_card(board, card.id, reject)
    control.wake(config.state)
    return card


async def answer_card(board: BoardClient, ref: str, text: str) -> Card:
    card = await find_card(board, ref)
    if not text.strip():
        raise UsageError("The answer is empty. Say what the agent should do.")
    if card.status not in (Status.AWAITING, Status.IN_PROGRESS, Status.BLOCKED):
        raise MeerkatError(
            f"{card.identifier} is {card.status}, and has asked nothing. See it with: meerkat show {ref}"
        )
    await board.comment(card.id, text, kind="decision")

    async def resume(now: Card) -> Card:
        # The board does this by itself for a human's comment on a card that is awaiting.
        return await board.move(now, Status.TODO) if now.status in (Status.AWAITING, Status.BLOCKED) else now

    return await change_card(board, card.id, resume)
