"""Closing an epic whose children are done, so that the cards after it can start.

An epic has no branch and no job, so all that we know of it is on the board. ``next_action`` names one write at a time
from what the board says. A crash, a second supervisor or a user can therefore come between any two writes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from loopstate.lifecycle.states import Closed
from supervisor.foundation.card import Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.actor import AUTOMATION, Actor
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import FINISHED_STATUSES, Json, Status
from supervisor.loop.acceptance.board_actions import CHECKS, create_review
from supervisor.loop.acceptance.decide import Move
from supervisor.loop.acceptance.observe import reviews_of
from supervisor.loop.acceptance.observed import Review
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.board_sync.verdicts import Verdict, review_report
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime, Topic, run_forever

MAX_ACTIONS = 20  # for one epic in one go; a real one needs at most six
_OPEN = (Status.TODO, Status.IN_PROGRESS, Status.IN_REVIEW)


@dataclass(frozen=True)
class Epic:
    card: Card
    children: Sequence[Card] = ()
    reviews: Sequence[Review] = ()  # of this round, oldest first
    report: Json | None = None  # of this round
    awaits_other_work: bool = False  # a predecessor is not done, or a child is done but not merged

    @property
    def open_children(self) -> list[Card]:
        return [child for child in self.children if child.status not in FINISHED_STATUSES]

    @property
    def has_done_child(self) -> bool:
        return any(child.status == Status.DONE for child in self.children)

    @property
    def is_answered(self) -> bool:
        """Whether the report answers each of the epic's own criteria, and leaves nothing unmet."""
        items = (self.report or {}).get("acceptance") or ()
        answered = {_folded(str(item.get("text"))) for item in items}
        is_unmet = any(item.get("status") in ("partial", "not_met") for item in items)
        return not is_unmet and answered >= set(map(_folded, self.card.criteria))


@dataclass(frozen=True)
class RollUp:
    """Put the epic in review, with a report of its children. TaskPanel's board does that by itself."""


@dataclass(frozen=True)
class FileApproval:
    """The board closes no card without an approving review, and no agent reviews an epic."""


Action = Move | RollUp | FileApproval


def next_action(epic: Epic, actor: Actor) -> Action | None:
    """The next write towards ``done``. A human's acceptance overrules what holds the supervisor back."""
    card, is_human = epic.card, actor.kind == "human"
    open_reviews = [review for review in epic.reviews if review.card.status not in FINISHED_STATUSES]
    if card.status == Status.DONE:  # someone else closed it while we filed our approval
        return next((Move(each.card, Status.CANCELED) for each in open_reviews if each.card.is_filed_by_us), None)
    if card.status not in _OPEN or epic.open_children:
        return None
    if not is_human and (epic.awaits_other_work or not epic.has_done_child):
        return None
    if card.status != Status.IN_REVIEW:
        # In a later round, someone has sent the epic back or reopened it, although its children were finished.
        return RollUp() if (epic.has_done_child if card.round == 1 else is_human) else None
    verdict = next((review.verdict for review in reversed(epic.reviews) if review.verdict), None)
    if not is_human and (card.acceptance_mode == "human" or verdict == Verdict.REJECT or not epic.is_answered):
        return None
    if not epic.is_answered:
        return Move(card, Status.IN_PROGRESS)  # a round has only one report, so the human's needs a new round
    for review in open_reviews:
        if review.verdict and review.can_be_done:
            return Move(review.card, Status.DONE)
        if review.card.is_filed_by_us and _folded(review.card.assignee or "") == _folded(_author(actor).name):
            return FileApproval()
        return Move(review.card, Status.CANCELED) if is_human else None
    return Move(card, Status.DONE) if verdict == Verdict.APPROVE or card.acceptance_mode == "off" else FileApproval()


async def close_epic(board: BoardClient, card: Card, actor: Actor) -> Card:
    """Close an epic in the name of ``actor``, or raise an error that says what is in the way."""
    epic = await _advance(board, card, actor, is_unmerged=lambda _: False)
    name, status = card.identifier, epic.card.status
    if status == Status.DONE:
        return epic.card
    if epic.open_children:
        names = ", ".join(child.identifier for child in epic.open_children)
        raise MeerkatError(f"{name} is an epic with open children. Finish or cancel {names} first.")
    why = "" if epic.has_done_child else ", and has no child that is done"
    raise MeerkatError(f"The epic {name} cannot be closed: it is {status}{why}. See it with: meerkat show {name}")


class EpicCloser:
    """Closes the epics that need no human. The cache wakes it, and only while the board may have an open epic."""

    def __init__(self, runtime: Runtime, connection: BoardConnection) -> None:
        self._runtime, self._connection = runtime, connection
        self._news = runtime.changes.subscribe()
        connection.cache.on_epic_news = self._news.notify
        runtime.activity.count_as_busy(lambda: self._news.has_news)

    async def run(self) -> None:
        await self._news.wait()
        await run_forever("epics cannot be closed", self.run_once, self._news.wait)

    async def run_once(self) -> None:
        cache = self._connection.cache
        with self._runtime.activity.busy():
            if not (self._runtime.config.loop.workflow and self._connection.client):
                return
            cache.may_have_epics = False  # before the request, so that an epic that comes during it counts
            try:
                for card in await self._connection.board.cards(_OPEN, kind="epic"):
                    if card.type == "epic":
                        cache.may_have_epics = True
                        await self._close(card)
            except Exception:
                cache.may_have_epics = True
                self._news.notify()
                raise

    async def _close(self, card: Card) -> None:
        if (card.status, card.acceptance_mode) == (Status.IN_REVIEW, "human"):
            return
        try:
            after = (await _advance(self._connection.board, card, AUTOMATION, self._is_unmerged)).card
        except BoardError as error:
            log.warning("the epic stays open", card=card.identifier, cause=error.render())
            return
        if after.status != card.status:
            log.info("the epic's children are finished", card=card.identifier, status=after.status)
            self._connection.reread(card.id)
            self._runtime.changes.publish(Topic.PASS_WANTED)

    def _is_unmerged(self, child: Card) -> bool:
        """A card that someone closes on the board is done before it lands, and its landing may fail."""
        job = self._runtime.store.jobs.get(child.id) if child.status == Status.DONE else None
        return job is not None and (job.is_delivered or (isinstance(job.state, Closed) and bool(job.state.reason)))


async def _advance(board: BoardClient, card: Card, actor: Actor, is_unmerged: Callable[[Card], bool]) -> Epic:
    """Take the epic as far as ``actor`` may. A refusal is an error only if nobody else has changed the epic since."""
    epic = await _observe(board, card, is_unmerged)
    for _ in range(MAX_ACTIONS):
        if (action := next_action(epic, actor)) is None:
            break
        try:
            await _apply(board, epic, action, actor)
        except BoardError as error:
            if error.code != "VERSION_CONFLICT" and epic == await _observe(board, card, is_unmerged):
                raise
        epic = await _observe(board, card, is_unmerged)
    return epic


async def _observe(board: BoardClient, card: Card, is_unmerged: Callable[[Card], bool]) -> Epic:
    if (now := await board.card(card.id)) is None:
        return Epic(Card(card.id, card.identifier, status="gone"))
    children = sorted(await board.cards(parent=now.id), key=lambda child: child.identifier)
    if (epic := Epic(now, children)).open_children:
        return epic
    return Epic(
        now,
        children,
        [review for review in await reviews_of(board, now) if review.card.review_round == now.round],
        next((report for report in await board.reports(now.id) if report.get("round") == now.round), None),
        any(map(is_unmerged, children))
        or any(before.status != Status.DONE for before in await board.predecessor_cards(now.id)),
    )


async def _apply(board: BoardClient, epic: Epic, action: Action, actor: Actor) -> None:
    card, is_human = epic.card, actor.kind == "human"
    how = f"Accepted by {actor.name}." if is_human else "Its children are finished. No agent reviews an epic."
    # An approval must cite a command. This request is all that we ran.
    evidence = [{"kind": "command", "cmd": f"GET /tasks?parent={card.identifier}", "exit_code": 0}]
    match action:
        case Move(moved, to):
            await (board.cancel(moved) if to == Status.CANCELED else board.move(moved, to, actor))
        case RollUp():
            # Children that are done do not show that the epic's own criteria are met. Only a human says that.
            items = [{"text": text, "status": "met", "note": how} for text in card.criteria if is_human]
            items = items or list(map(_item_for, epic.children)) or [{"text": how, "status": "met"}]
            await board.deliver(card, {"conclusion": how, "acceptance": items, "evidence": evidence}, actor)
        case FileApproval():
            author = _author(actor)
            review = await create_review(board, card, author.name, author)
            if review.status == Status.TODO:
                review = await board.claim(review, author)
            await board.deliver(review, review_report(Verdict.APPROVE, how, card.criteria, evidence), author)


def _item_for(child: Card) -> Json:
    status = "met" if child.status == Status.DONE else "not_applicable"
    return {"text": child.title, "ref": child.identifier, "status": status, "note": f"It is {child.status}."}


def _author(actor: Actor) -> Actor:
    """Who signs the approval. Only a human may both write a verdict and close its card."""
    return actor if actor.kind == "human" else CHECKS


def _folded(text: str) -> str:
    return " ".join(text.lower().split())
