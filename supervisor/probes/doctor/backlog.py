"""Reading the queue as the next pass would see it, and what each of its cards needs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import anyio

from loopstate.queue import Wait
from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.transport.errors import BoardDown
from supervisor.foundation.vocabulary import Status
from supervisor.loop.mirror import Mirror
from supervisor.loop.sites import installed_kinds, installed_roles, look_at_projects
from supervisor.loop.situation import Held, Site, Situation
from supervisor.loop.staffing import staff_for
from supervisor.loop.tick import look
from supervisor.operations.connection import connect

RETRY_PAUSE = 0.25


@dataclass(frozen=True)
class Queued:
    card: Card
    kind: str | None = None  # None: a script, or no agent can take it
    reviewer: str | None = None
    wait: Wait | None = None


@dataclass(frozen=True)
class Backlog:
    board_url: str = ""
    cards: Sequence[Queued] = ()
    sites: Mapping[str, Site | Wait] = field(default_factory=dict)


async def read_backlog(config: Config, store: Store, patience: float) -> Backlog:
    """It starts no board, but waits for one that a new supervisor may be starting."""
    only_looking = replace(config, board=config.board.model_copy(update={"no_autostart": True}))
    deadline = anyio.current_time() + patience
    while True:
        try:
            return await _read(only_looking, store)
        except BoardDown as error:
            if anyio.current_time() < deadline:
                await anyio.sleep(RETRY_PAUSE)
            elif "TASKD_NO_AUTOSTART" in error.message and not config.board.no_autostart:
                raise BoardDown("No board is running, so the queue was not examined.") from error
            else:
                raise


async def _read(config: Config, store: Store) -> Backlog:
    mirror, roles = Mirror(lookups_per_pass=None), installed_roles(config)
    loop_id = config.state.loop_id() if config.state.database.exists() else ""
    async with connect(config) as board:
        plan = (await look(config, store, board, mirror, roles, loop_id)).plan
        ours = {job.id for job in (*store.queue.active(), *plan.starts)} | plan.waits.keys()
        begun = [card for card in mirror.with_status(Status.IN_PROGRESS) if card.id in ours]
        cards = [
            card
            for card in (*begun, *mirror.with_status(Status.TODO))
            if card.role in ("task", "review") and not card.assignee_is_human
        ]
        sites = await look_at_projects(config, board, {card.project for card in cards})
    staffing = Situation(
        now=0,
        loop_id=loop_id,
        nonce="",
        settings=config.loop,
        worker=config.board.agent,
        trusts_commands=True,
        installed_kinds=installed_kinds(config),
        cards=cards,
        predecessors={},
        sites=sites,
        active=(),
        revoked=(),
        unsent=(),
        past_job=store.queue.job,
        roles=roles,
    )
    queued = [replace(_needs(staffing, card), wait=plan.waits.get(card.id)) for card in cards]
    return Backlog(board.address.url, queued, sites)


def _needs(situation: Situation, card: Card) -> Queued:
    if card.script:
        return Queued(card)
    job, kind = situation.past_job(card.id), None
    if job and job.is_active:
        kind = job.order.kind
    else:
        with suppress(Held):  # the card's wait says why
            kind = staff_for(situation, card, job, situation.past_job(card.review_of or "")).kinds[0]
    if not (kind and situation.settings.workflow and card.role == "task" and card.acceptance_mode != "off"):
        return Queued(card, kind)
    return Queued(card, kind, next((other for other in situation.installed_kinds if other != kind), kind))
