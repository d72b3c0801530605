"""Reading the queue as the next pass would see it, and what each of its cards needs."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import anyio

from loopstate.job import Job, Lane
from loopstate.queue import Wait
from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.transport.errors import BoardDown
from supervisor.foundation.vocabulary import Status
from supervisor.loop.gate import Gate
from supervisor.loop.mirror import Mirror
from supervisor.loop.sites import installed_kinds, installed_roles, look_at_projects
from supervisor.loop.situation import Held, Site, Situation
from supervisor.loop.staffing import BUILT_IN_REVIEWER, staff_for
from supervisor.loop.tick import look
from supervisor.operations.connection import connect

RETRY_PAUSE = 0.25


@dataclass(frozen=True)
class Queued:
    card: Card
    kind: str | None = None  # None: a script, or no agent can take it
    reviewer: str | None = None
    wait: Wait | None = None
    why_no_reviewer: str | None = None

    @property
    def lands_by_review(self) -> bool:
        return self.card.acceptance_mode == "auto"


@dataclass(frozen=True)
class Backlog:
    board_url: str = ""
    cards: Sequence[Queued] = ()
    sites: Mapping[str, Site | Wait] = field(default_factory=dict)
    awaiting_user: int = 0  # counted only under a REVIEW_LIMIT
    stuck_landings: Sequence[Job] = ()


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
            elif error.is_autostart_off and not config.board.no_autostart:
                raise BoardDown("No board is running, so the queue was not examined.") from error
            else:
                raise


async def _read(config: Config, store: Store) -> Backlog:
    mirror, roles = Mirror(), installed_roles(config)
    loop_id = config.state.loop_id() if config.state.database.exists() else ""
    async with connect(config) as board:
        plan = (await look(config, store, board, mirror, roles, loop_id, is_thorough=True)).plan
        ours = {job.id for job in (*store.queue.active(), *plan.starts)} | plan.waits.keys()
        begun = [card for card in mirror.with_status(Status.IN_PROGRESS) if card.id in ours]
        cards = [
            card
            for card in (*begun, *mirror.with_status(Status.TODO))
            if card.type in ("task", "review") and not card.assignee_is_human
        ]
        sites = await look_at_projects(config, board, {card.project for card in cards})
    staffing = Situation(
        now=0,
        loop_id=loop_id,
        mark="",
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
        holds=[hold for hold in store.holds.all() if hold.is_in_force(time.time())],
    )
    queued = [replace(_needs(staffing, card), wait=plan.waits.get(card.id)) for card in cards]
    in_review = mirror.with_status(Status.IN_REVIEW)
    awaiting_user = sum(card.type == "task" and card.acceptance_mode == "human" for card in in_review)
    stuck = [job for job in store.queue.active() if job.lane == Lane.LANDING and job.not_before and job.reason]
    return Backlog(board.address.url, queued, sites, awaiting_user, stuck)


def _needs(situation: Situation, card: Card) -> Queued:
    if card.script:
        return Queued(card)
    job, kind = situation.past_job(card.id), None
    if job and job.is_active:
        kind = job.order.kind
    else:
        with suppress(Held):  # the card's wait says why
            staff = staff_for(situation, card, job, situation.past_job(card.review_of or ""))
            kind = Gate(situation).first_open(card.project, staff.kinds)
    if not (kind and situation.settings.workflow and card.type == "task" and card.acceptance_mode != "off"):
        return Queued(card, kind)
    role = situation.roles.reviewer()
    review = Card("", type="review", assignee=role.agent if role else BUILT_IN_REVIEWER)
    try:
        kinds = sorted(staff_for(situation, review, None, None).kinds, key=lambda other: other == kind)
    except Held as held:
        return Queued(card, kind, why_no_reviewer=held.wait.reason)
    return Queued(card, kind, Gate(situation).first_open(card.project, kinds))
