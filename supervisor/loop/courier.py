"""Takes the outbox to the board. Each intent is checked against the card as it is now, so it arrives once or never."""

import structlog

from loopstate.outbox import Errand, Intent, Letter
from supervisor.foundation.card import META_ASKED, Card
from supervisor.foundation.transport.actor import AUTOMATION, Actor
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import Status
from supervisor.loop.context import Context
from supervisor.loop.intents import FOR_PEOPLE
from supervisor.loop.ownership import why_not_ours
from supervisor.loop.trouble import Trouble

log = structlog.get_logger()


def is_still_wanted(intent: Intent, card: Card | None) -> bool:
    """A card that has left ``in_progress`` has our result already, or no longer wants it, or its agent delivered it."""
    is_ours = why_not_ours(card, mark=intent.mark, actor=intent.actor, round=intent.round) is None
    statuses = (Status.IN_PROGRESS,) if intent.errand == Errand.ASK else (Status.IN_PROGRESS, Status.IN_REVIEW)
    return is_ours and card is not None and card.status in statuses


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
            with context.store.change(durable=False):
                context.store.outbox.remove(letter)
            if letter.intent.errand != Errand.SESSION:
                context.reread(card_id)
            # Otherwise the card is still busy, and its last letter or its job's end does this.
            job = context.store.queue.job(card_id)
            if not (context.store.outbox.has(card_id) or (job and job.is_running)):
                context.reconsider(card_id)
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
            if letter.intent.errand in (Errand.DELIVER, Errand.BLOCK, Errand.ASK):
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
    actor, content = Actor(intent.actor_kind, intent.actor), intent.content
    if intent.errand == Errand.DELIVER and card.status == Status.IN_PROGRESS:
        await board.deliver(card, content, actor)
    elif intent.errand == Errand.DELIVER:
        # A round has one report. If that is the agent's own, what we observed is added beside it.
        if not any(
            str(report.get("conclusion")).strip() == content["conclusion"].strip()
            for report in await board.reports(card.id)
        ):
            await board.comment_once(card.id, content["conclusion"], f"{FOR_PEOPLE}:checked:{intent.mark}", actor=actor)
    elif intent.errand == Errand.BLOCK:
        await board.move(card, Status.BLOCKED, actor, **content)
    elif intent.errand == Errand.ASK:
        card = await board.update(card.id, {"meta": {META_ASKED: intent.mark}, "if_version": card.version}, actor)
        await board.move(card, Status.AWAITING, actor, **content)
    else:
        author = Actor(actor.kind, content.get("author", actor.name))
        await board.comment_once(
            card.id, content["body"], content["key"], kind=content.get("kind", "note"), actor=author
        )
    return None
