"""Going on where TaskPanel's loop, or an earlier supervisor, stopped."""

import json
from contextlib import suppress
from dataclasses import replace

import structlog

from loopstate.job import Job, Phase, Result
from loopstate.queue import Wait
from supervisor.foundation.card import META_MARK, Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import SCRIPT_KIND, Status
from supervisor.loop import policy
from supervisor.loop.context import Context
from supervisor.loop.orders import order_for
from supervisor.loop.ownership import is_marked_elsewhere, new_mark
from supervisor.loop.sites import installed_shims, look_at_projects, trusts_commands
from supervisor.loop.situation import Site
from supervisor.loop.workplace import worktree_of
from supervisor.workspace.repository import base_commit

log = structlog.get_logger()


async def take_up_inherited(context: Context) -> None:
    """The old loop claimed these cards. They get our mark and go on under that claim."""
    for job in context.store.queue.active():
        if job.phase == Phase.INHERIT:
            card = await context.board.card(job.id) or await context.board.card(job.order.identifier)
            taken = await _take_up(context, job, card)
            if taken != job:
                _replace(context, job, taken)


async def identify_inherited(context: Context) -> None:
    """A card that the old loop delivered is reviewed and landed from here, and rework finds its branch."""
    for job in context.store.queue.left_by_old_loop():
        card = await context.board.card(job.id)
        site = (await look_at_projects(context.config, context.board, [card.project]))[card.project] if card else None
        if not (card and isinstance(site, Site)) or (card.id != job.id and context.store.queue.job(card.id)):
            continue
        order = order_for(replace(card, meta={}), site, kind=job.order.kind, actor=job.order.actor, mark="")
        known = replace(job, id=card.id, order=order)
        if card.status == Status.IN_REVIEW and (worktree := worktree_of(known)) and job.tree:
            with suppress(MeerkatError):
                tree = replace(job.tree, head=await base_commit(worktree.root, worktree.ref))
                known = replace(known, tree=tree, result=Result.PASSED)
        _replace(context, job, known)
        context.reconsider(known.id)


def _replace(context: Context, old: Job, new: Job) -> None:
    with context.store.change():
        context.store.queue.forget(old.id)
        context.store.queue.save(new)
    context.reread(new.id)


async def _take_up(context: Context, job: Job, card: Card | None) -> Job:
    loop_id, actor = context.config.state.loop_id(), job.order.actor
    if card is None or card.project != job.order.project:
        return policy.drop(job, "The card is not on this board.").job
    job = replace(job, id=card.id)
    is_elsewhere = is_marked_elsewhere(card, loop_id)
    if card.status != Status.IN_PROGRESS or (card.holder or actor).casefold() != actor.casefold() or is_elsewhere:
        return policy.drop(job, "The old loop's claim has ended.").job
    site = (await look_at_projects(context.config, context.board, [card.project]))[card.project]
    if isinstance(site, Wait):
        return replace(job, reason=site.reason)
    mark = new_mark(loop_id)
    # The old loop ran no command of a card's, so a board's commands are left out unless they are trusted.
    told = card if trusts_commands(context.config, context.board) else replace(card, meta={})
    order = order_for(told, site, kind=SCRIPT_KIND if told.script else job.order.kind, actor=actor, mark=mark)
    try:
        fields = {"meta": {META_MARK: mark}, "if_version": card.version}
        marked = await context.board.update(card.id, fields, Actor(job.order.kind, actor))
    except BoardError as error:
        return replace(job, reason=error.render())
    log.info("taken over from TaskPanel's loop", card=card.identifier)
    reason = "It was taken over from TaskPanel's loop, and waits for its turn."
    if role := context.roles.find(actor, "worker"):
        shim = installed_shims(context.config).get(order.kind)
        order = replace(order, instructions=role.instructions(order.kind, "worker"), shim=shim)
    # The old loop chose this agent for the card's role.
    return replace(
        job, order=replace(order, is_pinned=True), phase=Phase.PREPARE, claim_version=marked.version, reason=reason
    )


async def close_stale_sessions(context: Context) -> None:
    """A row that says "running" for a loop of ours, with no run behind it, would say so for ever."""
    state = context.config.state
    loop_ids = [state.loop_id()]
    with suppress(OSError, ValueError, TypeError):
        loop_ids += json.loads(state.legacy_loop_ids.read_bytes())
    for row in await context.board.running_sessions():
        meta, card_id = row.get("meta") or {}, str(row.get("task_id"))
        is_ours = meta.get("kind") == "card-session" and meta.get("loop") in loop_ids
        is_live = meta.get("loop") == loop_ids[0] and (
            context.store.ledger.open_run(card_id) or card_id in context.store.outbox.card_ids()
        )
        if is_ours and not is_live:
            with suppress(BoardError):
                await context.board.fail_session(card_id, str(row.get("id")))
    state.legacy_loop_ids.unlink(missing_ok=True)
