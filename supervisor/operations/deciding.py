"""A human's decisions: accepting a card, rejecting it, and answering its question."""

from dataclasses import replace

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Landed, Return, Waiting
from loopstate.lifecycle.transitions import Restarted, WorkAccepted, WorkReturned, advance, allows
from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status
from supervisor.loop import control
from supervisor.loop.acceptance.board_actions import returned_key, send_back
from supervisor.loop.jobs.types.landing import landing_spec
from supervisor.operations.connection import change_card, find_card


def _check_in_review(card: Card, verb: str) -> None:
    if card.type == "review":
        raise MeerkatError(f"{card.identifier} is a review. Name the card that it reviews.")
    if card.status != Status.IN_REVIEW:
        raise MeerkatError(f"{card.identifier} is {card.status}. Only a card that is in_review can be {verb}.")


def _delivery_of(store: Store, card: Card) -> JobRecord | None:
    """The job that delivered the card's present round here."""
    job = store.jobs.get(card.id)
    return job if job and job.delivery and job.spec.claim.round == card.round else None


async def accept_card(config: Config, store: Store, board: BoardClient, ref: str) -> Card:
    """Record the decision. The supervisor merges, checks and closes the card."""
    card = await find_card(board, ref)
    if board.actor.kind != "human":
        raise MeerkatError(f"Only a human accepts a card, and TASKCTL_ACTOR_KIND says that this is {board.actor.kind}.")
    if card.status == Status.DONE:
        return card
    _check_in_review(card, "accepted")
    while True:  # again if the supervisor changes the job while we look at its branch
        if (job := _delivery_of(store, card)) is None:
            raise MeerkatError(
                f"{card.identifier} has no checked work here. Accept it on the machine that its report names, "
                "or wait until its checks have ended."
            )
        if not allows(job, WorkAccepted):  # it has just landed or gone back, which the caller then reports
            break
        job = advance(job, WorkAccepted(board.actor.name))
        spec = await landing_spec(config, job, card)
        with store.change():
            if store.jobs.save(job):
                if (landing := store.jobs.landing_of(job)) and isinstance(landing.state, Waiting):
                    # It starts again, since the branch or the project may have changed while it waited.
                    store.jobs.save(advance(replace(landing, spec=spec), Restarted()))
                break
    control.wake(config.state)
    return card


async def reject_card(config: Config, store: Store, board: BoardClient, ref: str, why: str) -> Card:
    """The card goes back to its agent's conversation, with these words."""
    if not why.strip():
        raise UsageError("The reason is empty. Say what must change; the agent gets those words.")

    def unlanded_delivery() -> JobRecord | None:
        job = _delivery_of(store, card)
        if job and (isinstance(job.state, Landed) or not job.is_delivered):
            raise MeerkatError(f"{card.identifier} has already landed or been closed. Add a new card for the change.")
        return job

    card = await find_card(board, ref)
    _check_in_review(card, "rejected")
    unlanded_delivery()
    # The comment first, so that it is in the human's name. From the record on, the supervisor would finish the rest.
    await board.comment_once(card.id, why, returned_key(card, Return.REWORK), kind="change")
    with store.change():
        if job := unlanded_delivery():
            store.jobs.save(advance(job, WorkReturned(why, Return.REWORK)))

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
