"""Takes the outbox to the board. Each intent is checked against the card as it is now, so it arrives once or never."""

import structlog

from loopstate.outbox import Errand, Intent, Letter
from supervisor.foundation.card import Card
from supervisor.foundation.transport.actor import AUTOMATION, Actor
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import Status
from supervisor.loop.context import Context
from supervisor.loop.ownership import why_not_ours
from supervisor.loop.trouble import Trouble

log = structlog.get_logger()


def is_still_wanted(intent: Intent, card: Card | None) -> bool:
    """A card that has left ``in_progress`` either has our result already, or no longer wants it."""
    is_ours = why_not_ours(card, mark=intent.mark, actor=intent.actor, round=intent.round) is None
    return is_ours and card is not None and card.status == Status.IN_PROGRESS


async def run_courier(context: Context) -> None:
    trouble = Trouble("results wait in the outbox")
    while True:
        async with trouble.retrying():
            if context.client:
                await _carry(context)
            await context.courier_bell.wait()


async def _carry(context: Context) -> None:
    parked: set[str] = set()
    for letter in context.store.outbox.letters():
        card_id = letter.intent.card_id
        if card_id in parked:
            continue
        refusal = await _deliver(context.board, letter)
        if refusal is None:
            with context.store.change():
                context.store.outbox.remove(letter)
            if letter.intent.errand != Errand.SESSION:
                context.reread(card_id)
            context.tick_bell.ring()
            continue
        parked.add(card_id)
        if refusal != letter.refusal:
            log.error("the board refused a result", card=card_id, cause=refusal)
            with context.store.change():
                context.store.outbox.refuse(letter, refusal)
            context.tick_bell.ring()


async def _deliver(board: BoardClient, letter: Letter) -> str | None:
    """Return the board's refusal, which holds this card's later letters and no others."""
    while True:
        try:
            return await _send(board, letter)
        except BoardError as error:
            # Every heartbeat raises the version, so a conflict only means that the card must be read again.
            if error.code == "VERSION_CONFLICT":
                continue
            if letter.intent.errand in (Errand.DELIVER, Errand.BLOCK):
                return error.render()
            log.warning("the board refused a note", card=letter.intent.card_id, cause=error.render())
            return None


async def _send(board: BoardClient, letter: Letter) -> str | None:
    intent = letter.intent
    if intent.errand == Errand.SESSION:
        await board.put_session(intent.card_id, intent.content, AUTOMATION)
        return None
    card = await board.card(intent.card_id)
    if card is None or not is_still_wanted(intent, card):
        return None
    if letter.refusal:
        return letter.refusal
    actor = Actor(intent.actor_kind, intent.actor)
    if intent.errand == Errand.DELIVER:
        await board.deliver(card, intent.content, actor)
    elif intent.errand == Errand.BLOCK:
        await board.move(card, Status.BLOCKED, actor, **intent.content)
    # A comment has no idempotency key, so ours carry one among their references.
    elif not any(intent.content["key"] in (comment.get("refs") or ()) for comment in await board.comments(card.id)):
        await board.comment(card.id, intent.content["body"], refs=[intent.content["key"]], actor=actor)
    return None
