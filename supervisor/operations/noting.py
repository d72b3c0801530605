"""Telling a card's agent something while the card is under way, and attaching files."""

import os
from collections.abc import Sequence
from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Phase, Proposed
from loopstate.store import Store
from supervisor.foundation import attachments
from supervisor.foundation.card import META_ATTACHMENTS, META_NOTED, Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import FINISHED_STATUSES, Json, Status
from supervisor.keeper import client
from supervisor.loop import control
from supervisor.loop.board_sync.messages import NOTE_KEY
from supervisor.loop.jobs.questions import is_note
from supervisor.operations.connection import change_card, find_card

MAX_NOTE = 8000  # characters


async def note_card(
    config: Config,
    store: Store,
    board: BoardClient,
    ref: str,
    text: str,
    *,
    now: bool = False,
    files: Sequence[Path] = (),
) -> tuple[Card, str]:
    """Return the card, and a sentence about when its agent reads the note."""
    card = await find_card(board, ref)
    _check_can_be_noted(card)
    if not text.strip():
        raise UsageError("The note is empty. Say what the agent should know.")
    if len(text) > MAX_NOTE:
        raise UsageError(f"A note has at most {MAX_NOTE:,} characters. Save the rest in a file, and use --attach.")
    has_asked = card.status == Status.AWAITING
    card = await send_note(board, card, await with_files(config, board, card, text, files))
    control.wake(config.state)
    job, run = store.jobs.get(card.id), store.ledger.open_run(card.id)
    if card.status in FINISHED_STATUSES:
        raise MeerkatError(f"{card.identifier} was closed at that moment, so no agent reads the note. Add a new card.")
    if card.status == Status.IN_REVIEW and job and (job.accepted_by or isinstance(job.state, Proposed)):
        _check_can_be_noted(card)  # it got that far at the same moment
    if has_asked:
        return card, "It had asked a question, and goes on with the note as the answer."
    is_unread = job is not None and job.conversation.comments_read_until < card.noted_at
    if now and run and is_unread and run.phase in (Phase.WORK, Phase.CHECK):
        client.stop(config.state.run_folder(run.id), client.Stop.NOTE)
        return card, "Its run is interrupted, and goes on with the note."
    return card, {
        Status.IN_PROGRESS.value: "Its agent reads it in its next turn, before any checks.",
        Status.IN_REVIEW.value: "It was delivered at that moment, and goes back to its agent with the note.",
        Status.BLOCKED.value: f"Its agent reads it after: meerkat retry {card.identifier}",
    }.get(card.status, "Its agent reads it when it starts.")


def _check_can_be_noted(card: Card) -> None:
    name = card.identifier
    if card.type != "task" or card.script:
        what = "runs a script" if card.script else f"is no task but a{'n' * (card.type == 'epic')} {card.type}"
        raise MeerkatError(f"{name} {what}, so no agent would read a note.")
    if card.status in FINISHED_STATUSES:
        remedy = "Add a new card." if card.status == Status.DONE else f"Reopen it first: meerkat retry {name}"
        raise MeerkatError(f"{name} is {card.status}, so no agent would read a note. {remedy}")
    if card.status == Status.IN_REVIEW:
        remedy = f"meerkat reject {name} --why TEXT"
        raise MeerkatError(f"{name} is delivered. To send it back with those words: {remedy}", remedy=remedy)


async def send_note(board: BoardClient, card: Card, text: str, kind: str = "note") -> Card:
    """The card then has the comment's time, which whoever holds the card compares with what its agent has read."""
    key = f"{NOTE_KEY}:{os.urandom(6).hex()}"
    await board.comment(card.id, text, kind=kind, refs=[key])
    times = (str(each.get("created_at")) for each in await board.comments(card.id) if is_note(each))
    return await board.update(card.id, {"meta": {META_NOTED: max(times, default="")}})


def is_read(comment: Json, job: JobRecord | None, *, has_turn: bool) -> bool:
    """Whether it has been in a prompt. ``has_turn`` says that the agent is running, with its next message."""
    if job is None or str(comment.get("created_at")) > job.conversation.comments_read_until:
        return False
    return has_turn or str(comment.get("body")) not in (job.conversation.next_message or "")


async def with_files(config: Config, board: BoardClient, card: Card, text: str, files: Sequence[Path]) -> str:
    """Attach the files to the card, and return the text with their names."""
    entries = attachments.store(config.state, files, card.attachments)

    async def attach(now: Card) -> Card:
        meta = {META_ATTACHMENTS: [*now.attachments, *entries]}
        return await board.update(now.id, {"meta": meta, "if_version": now.version})

    if entries:
        await change_card(board, card.id, attach)
    return "\n".join([text, *(f"Attached: {attachments.path_in_worktree(card.identifier, each)}" for each in entries)])
