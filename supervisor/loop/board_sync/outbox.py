"""Sends the outbox to the board. Each intent is checked against the card as it is now, so it arrives once or never."""

from loopstate.lifecycle.record import Claim
from loopstate.outbox import Errand, Intent, Letter
from supervisor.foundation.card import META_ASKED, Card
from supervisor.foundation.transport.actor import AUTOMATION, Actor
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import Status
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.board_sync.messages import FOR_PEOPLE
from supervisor.loop.board_sync.ownership import why_not_ours
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime, Topic, run_forever


class OutboxSender:
    def __init__(self, runtime: Runtime, connection: BoardConnection) -> None:
        self._runtime, self._connection = runtime, connection
        self._news = runtime.changes.subscribe(Topic.OUTBOX, Topic.CONNECTED, Topic.USER_ACTED)

    async def run(self) -> None:
        await run_forever(
            "results wait in the outbox",
            self.run_once,
            lambda: self._news.wait(self._runtime.config.loop.continue_interval),
        )

    async def run_once(self) -> None:
        """Send what can be sent. A refusal holds back that card's later intents, and no other card's."""
        refused: set[str] = set()
        for letter in self._runtime.store.outbox.letters() if self._connection.client else ():
            if letter.intent.card_id in refused:
                continue
            if refusal := await _deliver(self._connection.board, letter):
                refused.add(letter.intent.card_id)
                self._note_refusal(letter, refusal)
            else:
                self._note_sent(letter)

    def _note_sent(self, letter: Letter) -> None:
        store, card_id = self._runtime.store, letter.intent.card_id
        with store.change(durable=False):
            store.outbox.remove(letter)
        if letter.intent.errand != Errand.SESSION:
            self._connection.reread(card_id)
        # While the card is still busy, its last intent or its job's end wakes the others.
        job = store.jobs.get(card_id)
        if not (store.outbox.has(card_id) or (job and job.is_running)):
            self._runtime.changes.publish(Topic.CARD_SENT, card_id)

    def _note_refusal(self, letter: Letter, refusal: str) -> None:
        if refusal != letter.refusal:
            log.error("the board refused a result", card=letter.intent.card_id, cause=refusal)
            with self._runtime.store.change():
                self._runtime.store.outbox.refuse(letter, refusal)
            self._runtime.changes.publish(Topic.PASS_WANTED)


def is_still_wanted(intent: Intent, card: Card | None) -> bool:
    """Whether the card is still under the claim that the intent was made under, and can take it.

    A card that has left ``in_progress`` has our result already, or no longer wants it, or its agent delivered it.
    """
    is_ours = why_not_ours(card, Claim(intent.actor, intent.mark, intent.round)) is None
    statuses = (Status.IN_PROGRESS,) if intent.errand == Errand.ASK else (Status.IN_PROGRESS, Status.IN_REVIEW)
    return is_ours and card is not None and card.status in statuses


async def _deliver(board: BoardClient, letter: Letter) -> str | None:
    """Send one intent, and return the board's refusal if it must be kept."""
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
