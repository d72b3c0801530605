"""Reading the queue as the next pass would see it, and what each of its cards needs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import anyio

from loopstate.lifecycle.record import ProjectCheckout
from loopstate.lifecycle.waits import MustWait, Wait, WaitCode
from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardDown
from supervisor.foundation.vocabulary import Status
from supervisor.loop.board_sync.cache import CardCache
from supervisor.loop.host.agents import installed_roles, reviewer_name
from supervisor.loop.host.projects import look_at_projects
from supervisor.loop.scheduling.assignment import assign
from supervisor.loop.scheduling.board_pass import BoardPass
from supervisor.loop.scheduling.capacity import Capacity
from supervisor.loop.scheduling.snapshot import Snapshot
from supervisor.operations.connection import connect

RETRY_PAUSE = 0.25


@dataclass(frozen=True)
class Queued:
    card: Card
    kind: str | None = None  # None: a script, or no agent can take it
    reviewer: str | None = None
    wait: Wait | None = None
    reviewer_wait: Wait | None = None  # why no agent could review it

    @property
    def lands_by_review(self) -> bool:
        return self.card.acceptance_mode == "auto"


@dataclass(frozen=True)
class Backlog:
    board_url: str = ""
    cards: Sequence[Queued] = ()
    checkouts: Mapping[str, ProjectCheckout | Wait] = field(default_factory=dict)
    awaiting_user: int = 0  # counted only under a REVIEW_LIMIT
    refused_landings: Mapping[str, Wait] = field(default_factory=dict)  # by card
    needs_no_token: bool = False  # the board answers whoever asks from this machine, as TaskPanel's does


async def read_backlog(config: Config, store: Store, patience: float) -> Backlog:
    """It starts no board, but waits for one that a new supervisor may be starting."""
    deadline = anyio.current_time() + patience
    while True:
        try:
            return await _read(config.without_autostart(), store)
        except BoardDown as error:
            if anyio.current_time() < deadline:
                await anyio.sleep(RETRY_PAUSE)
            elif error.is_autostart_off and not config.board.no_autostart:
                raise BoardDown("No board is running, so the queue was not examined.") from error
            else:
                raise


async def _read(config: Config, store: Store) -> Backlog:
    cache, loop_id = CardCache(), config.state.loop_id() if config.state.database.exists() else ""
    async with connect(config) as board:
        seen = await BoardPass(config, store, board, cache, installed_roles(config)).look(loop_id, is_thorough=True)
        ours = {job.id for job in (*seen.snapshot.active, *seen.plan.starts)} | seen.plan.waits.keys()
        begun = [card for card in cache.with_status(Status.IN_PROGRESS) if card.id in ours]
        cards = [
            card
            for card in (*begun, *cache.with_status(Status.TODO))
            if card.type in ("task", "review") and not card.assignee_is_human
        ]
        checkouts = await look_at_projects(config, board, {card.project for card in cards})
        needs_no_token = not board.address.is_ours and await _answers_with_no_token(board)
    # The hours and the day's budget hold every agent alike, and would hide which one a card gets once they end.
    snapshot = replace(seen.snapshot, holds=[hold for hold in store.holds.all() if hold.is_in_force(seen.snapshot.now)])
    queued = [replace(_needs(snapshot, card), wait=seen.plan.waits.get(card.id)) for card in cards]
    in_review = cache.with_status(Status.IN_REVIEW)
    awaiting_user = sum(card.type == "task" and card.acceptance_mode == "human" for card in in_review)
    refused = {
        job.identifier: job.wait for job in snapshot.active if job.wait and job.wait.code == WaitCode.LANDING_REFUSED
    }
    return Backlog(board.address.url, queued, checkouts, awaiting_user, refused, needs_no_token)


async def _answers_with_no_token(board: BoardClient) -> bool:
    with suppress(MeerkatError):
        await replace(board, address=replace(board.address, token=None)).projects()
        return True
    return False


def _needs(snapshot: Snapshot, card: Card) -> Queued:
    """The agents that the card and its review would get, even if something else keeps the card waiting now."""
    if card.script:
        return Queued(card)
    job, kind, capacity = snapshot.find_job(card.id), None, Capacity(snapshot)
    if job and job.is_active:
        kind = job.spec.agent.kind
    else:
        with suppress(MustWait):  # the card's wait says why
            kinds = assign(snapshot, card, job, snapshot.find_job(card.review_of or "")).kinds
            kind = capacity.first_open(card.project, kinds)
    if not (kind and snapshot.settings.workflow and card.type == "task" and card.acceptance_mode != "off"):
        return Queued(card, kind)
    review = Card("", type="review", assignee=reviewer_name(snapshot.roles))
    try:
        kinds = sorted(assign(snapshot, review, None, None).kinds, key=lambda other: other == kind)
    except MustWait as stop:
        return Queued(card, kind, reviewer_wait=stop.wait)
    return Queued(card, kind, capacity.first_open(card.project, kinds))
