"""One pass over the board: square our jobs with it, then admit what can start."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from operator import attrgetter

import anyio
from filelock import Timeout

from loopstate.job import Job, Lane
from loopstate.locks import file_lock
from loopstate.paths import StateDir
from loopstate.store import Store
from supervisor.agents.roles import Roles
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status
from supervisor.loop import admission
from supervisor.loop.front import Front
from supervisor.loop.limits import Limits
from supervisor.loop.mirror import Mirror
from supervisor.loop.ownership import has_forgotten_delivery, new_mark, why_not_ours
from supervisor.loop.shortages import shortages
from supervisor.loop.sites import installed_kinds, installed_shims, look_at_projects, trusts_commands
from supervisor.loop.situation import Plan, Site, Situation
from supervisor.loop.staffing import BUILT_IN_REVIEWER

LOCK_POLL = 0.02


@dataclass(frozen=True)
class Pass:
    plan: Plan
    revocations: dict[str, str]
    is_complete: bool  # false if the tail of a long queue is left for the next pass


async def tick(
    config: Config, store: Store, board: BoardClient, mirror: Mirror, roles: Roles, *, only_lands: bool = False
) -> Pass:
    """Queue the cards that can start. The pool claims and runs them."""
    async with _tick_lock(config.state):
        result = await look(config, store, board, mirror, roles, config.state.loop_id(), only_lands=only_lands)
        waits = result.plan.waits if only_lands else store.queue.waits()
        if result.plan.starts or result.revocations or waits != result.plan.waits:
            with store.change(durable=bool(result.plan.starts or result.revocations)):
                for job_id, reason in result.revocations.items():
                    store.queue.revoke(job_id, reason)
                for job in result.plan.starts:
                    store.queue.save(job)
                store.queue.change_waits(waits, result.plan.waits)
        return result


async def look(
    config: Config,
    store: Store,
    board: BoardClient,
    mirror: Mirror,
    roles: Roles,
    loop_id: str,
    *,
    only_lands: bool = False,
    is_thorough: bool = False,
) -> Pass:
    """What a pass would do. It writes nothing. Unless it ``is_thorough``, it looks only at the front of the queue."""
    # Our records first: a card that is delivered between the two reads would otherwise look new.
    active, unsent, revoked = store.queue.active(), store.outbox.card_ids(), store.queue.revoked()
    counts_reviews = config.loop.review_limit is not None
    await mirror.refresh(board, with_reviews=counts_reviews)
    revocations = {**await _revocations(board, mirror, active), **revoked}
    busy = unsent | {job.id for job in active}
    cards = [*mirror.with_status(Status.TODO), *await _abandoned(config, store, board, mirror, roles, busy)]
    if only_lands:
        cards, active = [], [job for job in active if job.lane == Lane.LANDING]
    queue = sorted((card for card in cards if card.id not in busy), key=attrgetter("queue_order"))
    front = Front.of(queue, len(queue) if is_thorough else config.loop.max_concurrency, mirror.held_alone)
    cards = front.cards
    sites = await look_at_projects(config, board, {card.project for card in cards})
    folders = {name: site.folder for name, site in sites.items() if isinstance(site, Site)}
    folders |= {job.order.project: job.order.folder for job in active if job.is_parked}
    predecessors = await mirror.predecessors(board, cards)
    limits = Limits.of(config.loop, store)
    situation = Situation(
        now=limits.now,
        loop_id=loop_id,
        mark=new_mark(loop_id),
        settings=config.loop,
        worker=config.board.agent,
        trusts_commands=trusts_commands(config, board),
        installed_kinds=installed_kinds(config) if folders else (),
        cards=cards,
        predecessors=predecessors,
        sites=sites,
        active=active,
        revoked=revocations.keys(),
        unsent=unsent,
        past_job=store.queue.job,
        holds=[*limits.holds, *(shortages(config, folders) if folders else ())],
        spent_on=store.spending.on_card,
        spent_today=limits.spent_today,
        typical_run=store.spending.typical_run(),
        roles=roles,
        shims=installed_shims(config) if roles.all else {},
        day_ends=limits.day[1],
        awaiting_review=len((unsent | _in_review(mirror)) - {job.id for job in active}) if counts_reviews else 0,
    )
    fresh = {job_id: reason for job_id, reason in revocations.items() if job_id not in revoked}
    plan = admission.plan(situation)
    mirror.held_alone = plan.held_alone
    plan.waits |= front.waits_behind(plan.waits)
    return Pass(plan, fresh, is_complete=front.is_deep_enough(plan.waits, mirror.held_alone))


def _in_review(mirror: Mirror) -> set[str]:
    return {card.id for card in mirror.with_status(Status.IN_REVIEW) if card.type == "task"}


async def _abandoned(
    config: Config, store: Store, board: BoardClient, mirror: Mirror, roles: Roles, busy: set[str]
) -> list[Card]:
    """Cards that are in progress with nobody at work on them."""
    cards = [
        card for card in mirror.with_status(Status.IN_PROGRESS) if card.id not in busy and not card.holder_is_human
    ]
    names = {config.board.agent, BUILT_IN_REVIEWER, *(role.agent for role in roles.all)}
    stale = await mirror.stale_among(board, cards, names) if config.loop.recover_stale else []
    return [card for card in cards if card in stale or has_forgotten_delivery(card, store.queue.job(card.id))]


async def _revocations(board: BoardClient, mirror: Mirror, active: Sequence[Job]) -> dict[str, str]:
    reasons = {}
    for job in (job for job in active if job.claim_version is not None):
        card = await mirror.card(board, job.id)
        if reason := why_not_ours(card, mark=job.order.mark, actor=job.order.actor, round=job.order.round):
            reasons[job.id] = reason
    return reasons


@asynccontextmanager
async def _tick_lock(state: StateDir) -> AsyncIterator[None]:
    lock = file_lock(state.tick_lock)
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            await anyio.sleep(LOCK_POLL)
    try:
        yield
    finally:
        lock.release()
