"""Cancelling and retrying cards."""

from loopstate.holds import FAILING, project_scope
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Closed, Failed, Lane, Waiting
from loopstate.lifecycle.transitions import WaitEnded, advance
from loopstate.lifecycle.waits import WaitCode
from loopstate.store import Store
from supervisor.foundation.card import META_MARK, Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status
from supervisor.keeper import client
from supervisor.loop import control
from supervisor.loop.acceptance.merged_work import as_it_stands
from supervisor.loop.acceptance.rivals import pick_among
from supervisor.operations.connection import change_card
from supervisor.operations.deciding import deciding_on, refuse_if_landed
from supervisor.operations.pausing import release


async def cancel_card(config: Config, store: Store, board: BoardClient, ref: str) -> Card:
    """Its run is stopped. Its worktree and branch stay."""

    async def cancel(card: Card) -> Card:
        if card.status == Status.DONE:
            raise MeerkatError(f"{card.identifier} is done, so there is nothing to cancel.")
        return card if card.status == Status.CANCELED else await board.cancel(card)

    async with deciding_on(config, board, ref) as card:
        await refuse_if_landed(store, card, "cancelled")
        card = await change_card(board, card.id, cancel)
    if not control.wake(config.state) and (run := store.ledger.open_run(card.id)):
        client.stop(config.state.run_folder(run.id), client.Stop.REVOKED)
    return card


async def retry_card(config: Config, store: Store, board: BoardClient, ref: str) -> Card:
    """Queue it again with fresh attempts, or end the pause that it is in."""

    async def retry(card: Card) -> Card:
        job = store.jobs.get(card.id)
        was_refused = any(letter.refusal for letter in store.outbox.letters() if letter.intent.card_id == card.id)
        if card.status == Status.TODO and card.mark and job is None:
            return await board.update(card.id, {"meta": {META_MARK: ""}, "if_version": card.version})
        if card.status == Status.TODO or (card.status == Status.IN_PROGRESS and job and isinstance(job.state, Waiting)):
            return card
        if card.status == Status.IN_REVIEW and _jobs_with_faults(store, card):
            return card
        if card.status == Status.DONE and job and (why := await _why_not_merged(config, job)):
            await board.comment(card.id, why, kind="change")
            return await board.move(card, Status.TODO, reason="Retried with meerkat retry.")
        if card.status == Status.CANCELED:
            if (pick := await pick_among(board, card)) and pick.id != card.id:
                raise MeerkatError(
                    f"{card.identifier} could never be accepted, since its rival {pick.identifier} is. Add a new card."
                )
            return await board.move(card, Status.TODO, reason="Retried with meerkat retry.")
        if card.status in (Status.BLOCKED, Status.BACKLOG) or was_refused:
            return await board.move(card, Status.TODO)
        raise MeerkatError(
            f"{card.identifier} is {card.status}. Only a blocked, cancelled or queued card is retried. "
            f"See what leads on with: meerkat show {card.identifier}"
        )

    card = await change_card(board, ref, retry)
    with store.change():
        if hold := store.holds.find(project_scope(card.project), FAILING):
            release(store, hold)
        for base_check in store.jobs.of_lane(Lane.BASE_CHECK):
            if base_check.project == card.project and isinstance(base_check.state, Failed):
                store.jobs.forget(base_check.id)
        for held in store.jobs.active():
            if held.project == card.project and held.wait and held.wait.code == WaitCode.SANDBOX:
                store.jobs.save(advance(held, WaitEnded()))
        for faulty in _jobs_with_faults(store, card):
            store.jobs.save(advance(faulty, WaitEnded()))
        if (job := store.jobs.get(card.id)) and job.wait and job.wait.until:
            store.jobs.save(advance(job, WaitEnded()))
    control.wake(config.state)
    return card


def _jobs_with_faults(store: Store, card: Card) -> list[JobRecord]:
    """The card's own job, its review or its landing, if that waits after an error that nobody foresaw."""
    jobs = (job for job in (*store.jobs.active(), store.jobs.get(card.id)) if job and card.id in (job.id, job.card_id))
    return [job for job in jobs if job.wait and job.wait.code == WaitCode.INTERNAL_ERROR]


async def _why_not_merged(config: Config, job: JobRecord) -> str | None:
    state = (await as_it_stands(config, job)).state
    return state.reason if isinstance(state, Closed) else None
