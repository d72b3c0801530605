"""Holds every start while TaskPanel's loop is loaded beside ours."""

import itertools
from collections.abc import Callable, Sequence

import anyio
import structlog
from anyio.abc import TaskStatus

from loopstate.holds import EVERYTHING, Hold
from supervisor.loop.context import Bell, Context
from supervisor.loop.trouble import Trouble

log = structlog.get_logger()

OLD_LOOP = "old loop"
OLD_LOOP_INTERVAL = 60


async def watch_for_old_loop(
    context: Context, loaded_units: Callable[[], Sequence[str]], bell: Bell, task_status: TaskStatus[None]
) -> None:
    """Two loops under the same names would run each card twice. The first look comes before the first pass."""
    trouble = Trouble("cannot tell whether TaskPanel's loop is loaded")
    for looks in itertools.count():
        async with trouble.retrying():
            _hold_for_old_loop(context, await anyio.to_thread.run_sync(loaded_units))
        if looks == 0:
            task_status.started()
        await bell.wait(min(OLD_LOOP_INTERVAL, context.config.loop.continue_interval))


def _hold_for_old_loop(context: Context, names: Sequence[str]) -> None:
    hold = Hold(
        EVERYTHING,
        OLD_LOOP,
        f"TaskPanel's loop is loaded again ({', '.join(names)}), so nothing starts. Stop it again with "
        "`meerkat migrate`, or go back to it with `./install.sh --revert`.",
    )
    store = context.store
    if bool(names) != any(each.cause == OLD_LOOP for each in store.holds.all()):
        with store.change():
            (store.holds.place if names else store.holds.lift)(hold)
        log.warning(hold.reason if names else "TaskPanel's loop has gone, so cards start again")
        context.tick_bell.ring()
