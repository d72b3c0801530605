"""Going on where TaskPanel's loop, or an earlier supervisor, stopped."""

import json
from contextlib import suppress
from dataclasses import replace

from loopstate.lifecycle.record import Agent, JobRecord, ProjectCheckout
from loopstate.lifecycle.states import Delivery, Phase
from loopstate.lifecycle.transitions import Deferred, Revoked, TakenOver, WorkDelivered, advance
from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.card import META_MARK, Card
from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import SCRIPT_KIND, Status
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.board_sync.ownership import is_marked_elsewhere, new_mark
from supervisor.loop.host.agents import RoleCache, installed_shims
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import look_at_projects, trusts_commands
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime, Topic
from supervisor.loop.scheduling.new_job import spec_for
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.repository import base_commit


class Takeover:
    def __init__(self, runtime: Runtime, connection: BoardConnection, roles: RoleCache) -> None:
        self._runtime, self._connection, self._roles = runtime, connection, roles
        self._has_tidied_up = False

    async def tidy_up_once(self) -> None:
        if not self._has_tidied_up:
            with suppress(BoardError):  # session rows only inform
                await self._close_stale_sessions()
            with suppress(BoardError):
                await self._match_ended_jobs()
            self._has_tidied_up = True

    async def take_over_claims(self) -> None:
        """Put our mark on the cards that TaskPanel's loop had claimed, so that they go on under that claim."""
        for job in self._runtime.store.jobs.active():
            if job.step == Phase.INHERIT:
                card = await self._connection.board.card(job.id) or await self._connection.board.card(job.identifier)
                if (taken := await self._take_over(job, card)) != job:
                    self._replace(job, taken)

    async def _take_over(self, job: JobRecord, card: Card | None) -> JobRecord:
        config, board = self._runtime.config, self._connection.board
        loop_id, actor, kind = config.state.loop_id(), job.spec.claim.actor, job.spec.agent.kind
        if card is None or card.project != job.project:
            return advance(job, Revoked("The card is not on this board."))
        job = replace(job, id=card.id)
        is_still_held = card.status == Status.IN_PROGRESS and (card.holder or actor).casefold() == actor.casefold()
        if not is_still_held or is_marked_elsewhere(card, loop_id):
            return advance(job, Revoked("The old loop's claim has ended."))
        if isinstance(checkout := await self._checkout_of(card), Wait):
            return advance(job, Deferred(checkout))
        mark = new_mark(loop_id)
        try:
            marked = await board.update(
                card.id, {"meta": {META_MARK: mark}, "if_version": card.version}, Actor(kind, actor)
            )
        except BoardError as error:
            return advance(job, Deferred(Wait.of(WaitCode.BOARD_REFUSED, error.render())))
        log.info("taken over from TaskPanel's loop", card=card.identifier)
        # The old loop ran no command of a card's, so a board's commands are left out unless they are trusted.
        card = card if trusts_commands(config, board) else replace(card, meta={})
        agent = Agent(SCRIPT_KIND if card.script else kind, card.model, is_pinned=True)  # the old loop chose it
        if role := self._roles.current().find(actor, "worker"):
            shim = installed_shims(config).get(agent.kind)
            agent = replace(agent, instructions=role.instructions(agent.kind, "worker"), shim=shim)
        job = replace(job, spec=spec_for(card, checkout, agent, actor=actor, mark=mark), claimed_version=marked.version)
        wait = Wait.of(WaitCode.TAKEOVER, "It was taken over from TaskPanel's loop, and waits for its turn.")
        return advance(job, TakenOver(wait))

    async def _match_ended_jobs(self) -> None:
        """Find the cards of the branches that TaskPanel's loop left, so that they are landed or reworked from here."""
        jobs = self._runtime.store.jobs
        for job in jobs.left_by_taskpanel():
            card = await self._connection.board.card(job.id)
            checkout = await self._checkout_of(card) if card else None
            if not (card and isinstance(checkout, ProjectCheckout)) or (card.id != job.id and jobs.get(card.id)):
                continue
            spec = spec_for(replace(card, meta={}), checkout, job.spec.agent, actor=job.spec.claim.actor, mark="")
            known = replace(job, id=card.id, spec=spec)
            if card.status == Status.IN_REVIEW and (worktree := worktree_of(known)) and known.worktree:
                with suppress(WorkspaceError):
                    delivery = Delivery(known.worktree.start, await base_commit(worktree.root, worktree.ref))
                    known = advance(known.with_worktree(head=delivery.tip), WorkDelivered(delivery))
            self._replace(job, known)

    async def _close_stale_sessions(self) -> None:
        """Close our session rows on the board that have no run behind them. They would say "running" for ever."""
        state, store, board = self._runtime.config.state, self._runtime.store, self._connection.board
        loop_ids = [state.loop_id()]
        with suppress(OSError, ValueError, TypeError):
            loop_ids += json.loads(state.legacy_loop_ids.read_bytes())
        for row in await board.running_sessions():
            meta, card_id = row.get("meta") or {}, str(row.get("task_id"))
            is_ours = meta.get("kind") == "card-session" and meta.get("loop") in loop_ids
            is_live = meta.get("loop") == loop_ids[0] and (store.ledger.open_run(card_id) or store.outbox.has(card_id))
            if is_ours and not is_live:
                with suppress(BoardError):
                    await board.fail_session(card_id, str(row.get("id")))
        state.legacy_loop_ids.unlink(missing_ok=True)

    async def _checkout_of(self, card: Card) -> ProjectCheckout | Wait:
        return (await look_at_projects(self._runtime.config, self._connection.board, [card.project]))[card.project]

    def _replace(self, old: JobRecord, new: JobRecord) -> None:
        """The job's id may have changed: the migration knew some cards only by their identifier."""
        with self._runtime.store.change():
            self._runtime.store.jobs.forget(old.id)
            self._runtime.store.jobs.save(new)
        self._connection.reread(new.id)
        if not new.is_active:
            self._runtime.changes.publish(Topic.JOB_ENDED, new.id)
