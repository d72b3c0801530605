"""The supervisor's life: take the pool lock, run the tasks, and end in one of three ways.

SIGTERM leaves the runs going, for the next supervisor to pick up. ``stop`` and Ctrl-C end them so that they can resume.
With ``until_idle`` it ends by itself.
"""

import os
import signal
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

import anyio
import structlog
from filelock import Timeout

from loopstate import fifo
from loopstate.database import verify
from loopstate.locks import file_lock
from loopstate.paths import StateDir
from loopstate.published import Publisher, pool_pid
from loopstate.store import open_store
from supervisor import __version__
from supervisor.agents.role_catalog import publish_roles
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.errors import BoardError, BoardUnavailable
from supervisor.keeper.client import ForkServer
from supervisor.loop import announcer, control, inheritance
from supervisor.loop.briefs import refresh_briefs
from supervisor.loop.budget import describe_limits
from supervisor.loop.collector import run_collector
from supervisor.loop.context import Bell, Context
from supervisor.loop.courier import run_courier
from supervisor.loop.examinations import run_examinations
from supervisor.loop.heartbeats import beat, send_heartbeats
from supervisor.loop.hooks import Hooks
from supervisor.loop.link import keep_linked
from supervisor.loop.machine import Reloader, watch_machine
from supervisor.loop.notifier import run_notifier
from supervisor.loop.old_loop import watch_for_old_loop
from supervisor.loop.patrol import run_patrol
from supervisor.loop.pool import Pool
from supervisor.loop.publishing import publish_state
from supervisor.loop.sites import installed_roles
from supervisor.loop.situation import Plan
from supervisor.loop.tick import Pass, tick
from supervisor.loop.trouble import Trouble
from supervisor.loop.workflow import run_workflow

log = structlog.get_logger()

HELD_INTERVAL = 5  # what holds a card, such as a missing folder, can be mended without any event
IDLE_HORIZON = 30  # a retry that is due sooner than this keeps `--until-idle` waiting
OUTAGE_PATIENCE = 5
LAST_WORDS_TIMEOUT = 3
LOCK_WAIT = 0.5


async def supervise(config: Config, hooks: Hooks, *, until_idle: bool = False, only_lands: bool = False) -> None:
    with (
        # First, since whoever sees that we are running may signal us at once.
        anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals,
        _holding_pool(config.state) as (publisher, commands),
        open_store(config.state) as store,
        closing(ForkServer()) as nursery,
    ):
        verify(store.db)
        config.state.loop_id()
        log.info("supervisor started", version=__version__, pid=os.getpid(), limits=describe_limits(config.loop))
        context = Context(config, store, nursery=nursery, only_lands=only_lands)
        reloader = Reloader(context, hooks.reload)
        async with anyio.create_task_group() as tasks:
            daemon = _Daemon(context, Pool(context, tasks), reloader, until_idle, hooks.summarize)
            tasks.start_soon(daemon.obey_signals, signals, tasks.cancel_scope)
            tasks.start_soon(daemon.obey_commands, commands)
            for chore in (
                keep_linked,
                run_courier,
                send_heartbeats,
                refresh_briefs,
                run_collector,
                run_notifier,
                run_workflow,
                run_patrol,
                *hooks.companions,
            ):
                tasks.start_soon(chore, context)
            tasks.start_soon(watch_machine, context, reloader)
            tasks.start_soon(publish_state, context, publisher)
            if hooks.examine:
                tasks.start_soon(run_examinations, daemon.doctor_bell, hooks.examine)
            if hooks.watchdog:
                tasks.start_soon(hooks.watchdog.guard, context)
            if hooks.loaded_old_units:
                await tasks.start(watch_for_old_loop, context, hooks.loaded_old_units, daemon.old_loop_bell)
            await daemon.run()
            tasks.cancel_scope.cancel()
        for job in store.queue.active():
            log.info("left for the next supervisor", card=job.order.identifier, cause=job.reason)
        log.info("supervisor ended")
    if daemon.failure:
        raise daemon.failure


@contextmanager
def _holding_pool(state: StateDir) -> Iterator[tuple[Publisher, int]]:
    state.create()
    lock = file_lock(state.pool_lock)
    try:
        lock.acquire(timeout=LOCK_WAIT)
    except Timeout:
        raise _already_running(state) from None
    try:
        # The Node loop's pool knows only `session.lock`.
        if pool_pid(state) not in (None, os.getpid()):
            raise _already_running(state)
        publisher = Publisher(state)
        publisher.take_lock()
        commands = fifo.listen(state.control)
        try:
            yield publisher, commands
        finally:
            with suppress(OSError):
                publisher.withdraw()
            os.close(commands)
    finally:
        lock.release()


def _already_running(state: StateDir) -> MeerkatError:
    who = f"pid {pid}" if (pid := pool_pid(state)) else "its pid is not visible from here"
    return MeerkatError(
        f"A supervisor is already running on {state.path} ({who}). Use that one, or end it with: meerkat stop",
        code="ALREADY_RUNNING",
    )


@dataclass
class _Daemon:
    context: Context
    pool: Pool
    reloader: Reloader
    until_idle: bool
    summarize: announcer.Summarize | None = None
    hours_end_at: float | None = None
    failure: MeerkatError | None = None
    has_reconciled: bool = False
    roles_seen_at: float | None = None
    old_loop_bell: Bell = field(default_factory=Bell)
    doctor_bell: Bell = field(default_factory=Bell)

    async def run(self) -> None:
        context = self.context
        trouble = Trouble("a pass over the board failed")
        listed_at = reached_at = anyio.current_time()
        while True:
            async with trouble.retrying():
                self.pool.reconcile()
                if context.is_stopping and not self.context.driving:
                    break
                timeout = 1.0
                if anyio.current_time() - listed_at >= context.config.loop.continue_interval:
                    listed_at, context.mirror.is_listed = anyio.current_time(), False
                    context.courier_bell.ring()
                is_stuck = anyio.current_time() - reached_at > OUTAGE_PATIENCE and not self.context.driving
                if self.until_idle and is_stuck and (cause := trouble.cause or context.outage):
                    self.failure = BoardUnavailable(cause)
                    return
                if context.client and not context.is_stopping:
                    result, reached_at = await self._pass(), anyio.current_time()
                    self.pool.reconcile()
                    await self._announce(result.plan if self._is_idle(result) else None)
                    if self.until_idle and self._is_idle(result):
                        return
                    timeout = self._until_next_pass(result, listed_at)
                elif context.outage:
                    await self._announce(None)
                await context.tick_bell.wait(timeout)
        with anyio.move_on_after(LAST_WORDS_TIMEOUT):
            while context.client and context.store.outbox.has_mail():
                await context.tick_bell.wait()

    async def _pass(self) -> Pass:
        context = self.context
        context.pass_began_at = anyio.current_time()
        try:
            self._look_for_roles()
            if not self.has_reconciled:
                with suppress(BoardError):  # session rows only inform
                    await inheritance.close_stale_sessions(context)
                with suppress(BoardError):
                    await inheritance.identify_inherited(context)
                self.has_reconciled = True
            if context.lease.has_lapsed(context.config.loop.cut_off_timeout):
                await beat(context)
            await inheritance.take_up_inherited(context)
            result = await tick(
                context.config,
                context.store,
                context.board,
                context.mirror,
                context.roles,
                only_lands=context.only_lands,
            )
        finally:
            context.pass_began_at = None
        log.debug("made a pass", starts=len(result.plan.starts), waits=len(result.plan.waits))
        if context.last_tick_at is None:
            context.publish_bell.ring()
        context.last_tick_at, context.next_due = time.time(), result.plan.next_due
        return result

    def _look_for_roles(self) -> None:
        context, config = self.context, self.context.config
        if self.roles_seen_at is not None and anyio.current_time() - self.roles_seen_at < HELD_INTERVAL:
            return
        before, context.roles, self.roles_seen_at = context.roles, installed_roles(config), anyio.current_time()
        for warning in set(context.roles.warnings) - set(before.warnings):
            log.warning(warning)
        with suppress(OSError):  # tried again at the next look
            publish_roles(config.root / "roles.json", context.roles, config.primary_kind, time.time())

    async def _announce(self, idle_plan: Plan | None) -> None:
        now, hours = time.time(), self.context.config.loop.hours
        self.hours_end_at = announcer.closings(hours, now)[1] if hours else None
        if self.summarize:
            await announcer.announce(self.context, self.summarize, idle_plan, now)

    def _until_next_pass(self, result: Pass, listed_at: float) -> float:
        plan = result.plan
        timeouts = [listed_at + self.context.config.loop.continue_interval - anyio.current_time()]
        if not result.is_complete:
            timeouts.append(0)
        timeouts += [moment - time.time() for moment in (plan.next_due, self.hours_end_at) if moment]
        if self.context.config.loop.event_continue and not all(wait.is_passing for wait in plan.waits.values()):
            timeouts.append(HELD_INTERVAL)
        return max(0, min(timeouts))

    def _is_idle(self, result: Pass) -> bool:
        is_due_soon = result.plan.next_due is not None and result.plan.next_due - time.time() < IDLE_HORIZON
        context = self.context
        has_chores = context.is_collecting or context.is_notifying or context.is_patrolling
        has_chores = has_chores or context.is_in_workflow or context.has_workflow_ahead
        has_news = context.tick_bell.is_rung or not result.is_complete
        return not (context.driving or context.store.outbox.has_mail() or is_due_soon or has_chores or has_news)

    def _obey(self, word: str) -> None:
        if word == control.STOP and not self.context.is_stopping:
            log.info("stopping the runs, so that they can resume")
            self.context.is_stopping = True
        elif word == control.WAKE:
            self.reloader.reload()
            self.old_loop_bell.ring()
            self.context.reconsider()
        elif word == control.EXAMINE:
            self.doctor_bell.ring()
        self.context.tick_bell.ring()

    async def obey_commands(self, commands: int) -> None:
        while True:
            await anyio.wait_readable(commands)
            for word in set(os.read(commands, 4096).decode(errors="replace").split()):
                self._obey(word)

    async def obey_signals(self, signals: AsyncIterator[signal.Signals], everything: anyio.CancelScope) -> None:
        async for received in signals:
            if received == signal.SIGTERM or (received == signal.SIGINT and self.context.is_stopping):
                everything.cancel()
            else:
                self._obey(control.STOP if received == signal.SIGINT else control.WAKE)
