"""The supervisor's life: take the pool lock, build the parts, run their tasks, and end in one of three ways.

SIGTERM leaves the runs going, for the next supervisor to pick up. ``stop`` and Ctrl-C end them so that they can resume.
With ``until_idle`` it ends by itself. This is the only file that knows every part.
"""

import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import anyio
from filelock import Timeout

from loopstate import fifo
from loopstate.database import verify
from loopstate.locks import file_lock
from loopstate.paths import StateDir
from loopstate.published import Publisher, pool_pid
from loopstate.store import Store, open_store
from supervisor import __version__
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.loop import control
from supervisor.loop.acceptance.apply import Acceptance
from supervisor.loop.acceptance.epics import EpicCloser
from supervisor.loop.alerts.notifier import Notifier
from supervisor.loop.alerts.sla import SlaWatch
from supervisor.loop.alerts.summary import Summarize, SummarySender
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.board_sync.heartbeat import Heartbeat
from supervisor.loop.board_sync.outbox import OutboxSender
from supervisor.loop.host.agents import RoleCache
from supervisor.loop.housekeeping.briefs import BriefWriter
from supervisor.loop.housekeeping.cleanup import Cleanup
from supervisor.loop.housekeeping.machine_watch import MachineWatch
from supervisor.loop.housekeeping.settings_reload import SettingsReloader
from supervisor.loop.housekeeping.state_file import StateFileWriter
from supervisor.loop.jobs.job_type import JobType, Tools
from supervisor.loop.jobs.pool import Pool, StartTask
from supervisor.loop.jobs.types import ALL_TYPES
from supervisor.loop.limits.budget import describe_limits
from supervisor.loop.log import log
from supervisor.loop.runs.runner import Keepers, Runner
from supervisor.loop.runtime import Runtime, Topic
from supervisor.loop.scheduling.recurring import Recurring
from supervisor.loop.scheduling.scheduler import Scheduler

LOCK_WAIT = 0.5

BackgroundTask = Callable[[], Coroutine[Any, Any, None]]


class Supervisor:
    """The parts on a card's path, each given the other parts that it uses."""

    def __init__(
        self,
        runtime: Runtime,
        start_task: StartTask,
        keepers: Keepers,
        types: Collection[JobType] = ALL_TYPES,
        summarize: Summarize | None = None,
    ) -> None:
        self.runtime = runtime
        self.worktree_lock = anyio.Lock()
        self.roles = RoleCache(runtime)
        self.connection = connection = BoardConnection(runtime)
        self.outbox = OutboxSender(runtime, connection)
        self.heartbeat = Heartbeat(runtime, connection)
        self.runner = Runner(runtime, connection, keepers)
        self.pool = Pool(Tools(runtime, connection, self.worktree_lock), self.runner, start_task, types)
        self._only_lands = not any(each.delivers for each in types)
        self.acceptance = Acceptance(runtime, connection, self.roles, self.worktree_lock, only_lands=self._only_lands)
        summary = SummarySender(runtime, connection, summarize) if summarize else None
        self.scheduler = Scheduler(runtime, connection, self.heartbeat, self.roles, self.pool, summary)

    def background_tasks(self, reloader: SettingsReloader, publisher: Publisher) -> list[BackgroundTask]:
        runtime, connection = self.runtime, self.connection
        return [
            connection.run,
            self.outbox.run,
            self.heartbeat.run,
            self.acceptance.run,
            self.scheduler.fetcher.run,
            *([] if self._only_lands else [Recurring(runtime, connection).run]),
            EpicCloser(runtime, connection).run,
            Notifier(runtime).run,
            SlaWatch(runtime, connection).run,
            BriefWriter(runtime, connection, self.roles).run,
            Cleanup(runtime, self.worktree_lock).run,
            MachineWatch(runtime, connection, self.pool, self.scheduler, reloader).run,
            StateFileWriter(runtime, connection, self.scheduler, publisher).run,
        ]


async def supervise(
    config: Config,
    reload: Callable[[], Config],
    *,
    more_tasks: Callable[[Supervisor], Awaitable[Sequence[BackgroundTask]]] | None = None,
    summarize: Summarize | None = None,
    types: Collection[JobType] = ALL_TYPES,
    until_idle: bool = False,
) -> None:
    """Run jobs of these ``types``. ``more_tasks`` and ``summarize`` come from the layers above the loop."""
    outage = None
    with (
        # First, since whoever sees that we are running may signal us at once.
        anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals,
        _holding_pool(config.state) as (store, publisher, commands),
    ):
        verify(store.db)
        config.state.loop_id()
        limits = describe_limits(config.loop)
        log.info("supervisor started", version=__version__, pid=os.getpid(), limits=limits, sandbox=config.loop.sandbox)
        runtime, tasks = Runtime(config, store), anyio.create_task_group()
        supervisor = Supervisor(runtime, tasks.start_soon, Keepers(), types, summarize)
        reloader = SettingsReloader(runtime, reload)
        listener = _CommandListener(runtime, supervisor.runner, reloader)
        with closing(supervisor.runner):
            async with tasks:
                tasks.start_soon(listener.obey_signals, signals, tasks.cancel_scope)
                tasks.start_soon(listener.obey_pipe, commands)
                for task in supervisor.background_tasks(reloader, publisher):
                    tasks.start_soon(task)
                for task in await more_tasks(supervisor) if more_tasks else ():
                    tasks.start_soon(task)
                outage = await supervisor.scheduler.run(until_idle=until_idle)
                tasks.cancel_scope.cancel()
        for job in store.jobs.active():
            log.info("left for the next supervisor", card=job.identifier, cause=job.wait and job.wait.reason)
        log.info("supervisor ended")
    if outage:
        raise outage


@contextmanager
def _holding_pool(state: StateDir) -> Iterator[tuple[Store, Publisher, int]]:
    """Become the state directory's one supervisor. Yields the store, the state file's writer and the control pipe."""
    state.create()
    with ExitStack() as stack:
        lock = file_lock(state.pool_lock)
        try:
            lock.acquire(timeout=LOCK_WAIT)
        except Timeout:
            raise _already_running(state) from None
        stack.callback(lock.release)
        # The Node loop's pool knows only `session.lock`.
        if pool_pid(state) not in (None, os.getpid()):
            raise _already_running(state)
        # Before `session.lock` is taken: a command that finds that lock and an old format takes us for an old version.
        store = stack.enter_context(open_store(state))
        publisher = Publisher(state)
        publisher.take_lock()
        commands = fifo.listen(state.control)
        stack.callback(os.close, commands)
        try:
            yield store, publisher, commands
        finally:
            with suppress(OSError):
                publisher.withdraw()


def _already_running(state: StateDir) -> MeerkatError:
    who = f"pid {pid}" if (pid := pool_pid(state)) else "its pid is not visible from here"
    return MeerkatError(
        f"A supervisor is already running on {state.path} ({who}). Use that one, or end it with: meerkat stop",
        code="ALREADY_RUNNING",
        remedy="meerkat stop",
    )


class _CommandListener:
    """Obeys signals, and the words that commands send through the control pipe."""

    def __init__(self, runtime: Runtime, runner: Runner, reloader: SettingsReloader) -> None:
        self._changes, self._runner, self._reloader = runtime.changes, runner, reloader

    async def obey_pipe(self, commands: int) -> None:
        while True:
            await anyio.wait_readable(commands)
            for word in set(os.read(commands, 4096).decode(errors="replace").split()):
                self._obey(word)

    async def obey_signals(self, signals: AsyncIterator[signal.Signals], everything: anyio.CancelScope) -> None:
        async for received in signals:
            if received == signal.SIGTERM or (received == signal.SIGINT and self._runner.is_stopping):
                everything.cancel()
            else:
                self._obey(control.STOP if received == signal.SIGINT else control.WAKE)

    def _obey(self, word: str) -> None:
        if word == control.STOP:
            self._runner.stop_everything()
        elif word == control.WAKE:
            self._reloader.reload()
            self._changes.publish(Topic.USER_ACTED)
        elif word == control.EXAMINE:
            self._changes.publish(Topic.EXAMINE)
