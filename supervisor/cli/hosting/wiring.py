"""Give the loop the parts that it needs from higher layers, which the loop itself may not import."""

import sys
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import anyio

from loopstate.store import Store
from supervisor.cli.commands.checks.doctor import examiner
from supervisor.cli.hosting.status_socket import answer_status
from supervisor.cli.output.progress import show_run
from supervisor.cli.output.terminal import is_terminal
from supervisor.forges.watch import ForgeWatch
from supervisor.foundation.config import Config
from supervisor.foundation.transport.client import BoardClient
from supervisor.install.description import host_of
from supervisor.loop.daemon import BackgroundTask, Supervisor
from supervisor.loop.housekeeping.taskpanel_guard import TaskPanelGuard
from supervisor.loop.housekeeping.watchdog import Watchdog
from supervisor.loop.runtime import Backoff, Subscription, Topic
from supervisor.web.hosting import serve_beside_supervisor


async def more_tasks(under: str | None, systemd: Mapping[str, str], supervisor: Supervisor) -> list[BackgroundTask]:
    """The background tasks of ``meerkat run``, beside the loop's own. ``under`` names the service manager."""
    runtime, config = supervisor.runtime, supervisor.runtime.config
    tasks: list[BackgroundTask] = [
        partial(serve_beside_supervisor, runtime),
        partial(answer_status, config.state.path),
        ForgeWatch(supervisor).run,
        partial(_answer_doctor, runtime.changes.subscribe(Topic.EXAMINE), examiner(config)),
    ]
    if not under and is_terminal(sys.stderr):
        tasks.append(partial(show_run, supervisor))
    if watchdog := Watchdog.under(under, systemd, config.loop.watchdog_timeout):
        tasks.append(partial(watchdog.guard, supervisor.scheduler))
    if config.installation.from_taskpanel:
        guard = TaskPanelGuard(runtime, partial(_loaded_taskpanel_units, config))
        await guard.run_once()
        tasks.append(guard.run)
    return tasks


async def summarize(config: Config, store: Store, board: BoardClient | None) -> str:
    from supervisor.operations.report import summary

    return await summary.summarize(config, store, board)


def _loaded_taskpanel_units(config: Config) -> list[str]:
    from units import taskpanel

    return [unit.name for unit in taskpanel.loaded_old_units(host_of(config))]


async def _answer_doctor(requests: Subscription, examine: Callable[[], Awaitable[None]]) -> None:
    """Answer each request in a task of its own. Nothing that goes wrong in an examination reaches the loop."""

    async def answer() -> None:
        async with Backoff("cannot answer meerkat doctor").on_error():
            await examine()

    async with anyio.create_task_group() as tasks:
        while True:
            await requests.wait()
            tasks.start_soon(answer)
