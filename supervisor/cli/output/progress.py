"""The text of the progress line during ``run``, ``wait``, ``import`` and the slow ``service`` commands."""

import itertools
import sqlite3
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import anyio

from loopstate.lifecycle.states import Returned
from supervisor.cli.output.style import Line, Painted, in_colour_of, joined
from supervisor.cli.output.terminal import is_terminal, live_line
from supervisor.foundation.card import Card
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.vocabulary import Status
from supervisor.loop.limits.enforcement import limits_of
from supervisor.operations.spend import describe_spend

if TYPE_CHECKING:
    from supervisor.loop.daemon import Supervisor

SPINNER = "|/-\\"
SPIN_INTERVAL = 0.25
RUN_INTERVAL = 0.5
SEPARATOR = " · "


@asynccontextmanager
async def in_background(*functions: Callable[[], Coroutine[None, None, None]]) -> AsyncIterator[None]:
    """Run background tasks until the block ends. An error is raised as itself, not inside an ExceptionGroup."""
    try:
        async with anyio.create_task_group() as tasks:
            for function in functions:
                tasks.start_soon(function)
            yield
            tasks.cancel_scope.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


@asynccontextmanager
async def spinner(words: str, update: Callable[[], Awaitable[Line]] | None = None) -> AsyncIterator[None]:
    """On a terminal, show how long the block has taken, followed by ``words`` or the latest result of ``update``."""

    async def spin() -> None:
        began = anyio.current_time()
        line: Line = (words,)
        for mark in itertools.cycle(SPINNER):
            if update and mark == SPINNER[0]:
                with suppress(MeerkatError):  # the block itself decides whether an outage is an error
                    line = await update()
            minutes, seconds = divmod(int(anyio.current_time() - began), 60)
            live_line.show((Painted(f"{mark} {minutes}:{seconds:02}  ", "dim"), *line))
            await anyio.sleep(SPIN_INTERVAL)

    try:
        async with in_background(*[spin] * is_terminal(sys.stderr)):
            yield
    finally:
        live_line.clear()


def describe_wait(awaited: Sequence[Card], unsettled: Sequence[Card]) -> Line:
    ids = {card.id for card in awaited}
    left = [card for card in unsettled if card.id in ids]
    running = [card.identifier for card in left if card.status == Status.IN_PROGRESS]
    now = in_colour_of(Status.IN_PROGRESS, f"running {', '.join(running)}") if running else "none running"
    return joined(SEPARATOR, [f"{len(ids) - len(left):,} of {len(ids):,} settled", now])


async def show_run(supervisor: "Supervisor") -> None:
    """Keep the progress line of ``meerkat run`` up to date.

    This is a background task of the supervisor. While the supervisor is idle, the task reads and writes nothing.
    """
    seen = None
    try:
        while True:
            now = (supervisor.scheduler.last_pass_at, supervisor.pool.is_stopping, supervisor.connection.client is None)
            if supervisor.pool.driving or now != seen:
                seen = now
                with suppress(sqlite3.Error):  # the loop reports database errors, and survives them
                    live_line.show(_describe_run(supervisor))
            await anyio.sleep(RUN_INTERVAL)
    finally:
        live_line.clear()


def _describe_run(supervisor: "Supervisor") -> Line:
    jobs, spent = supervisor.runtime.store.jobs, limits_of(supervisor.runtime).spent_today
    delivered = sum(not isinstance(job.state, Returned) for job in jobs.delivered())
    running = [job for job in jobs.active() if job.is_running]
    started = {job.id for job in running}
    queued = [card for card in supervisor.connection.cache.with_status(Status.TODO) if card.type != "review"]
    parts = (
        Painted("stopping", "yellow") if supervisor.pool.is_stopping else "",
        "" if supervisor.connection.client else Painted("waiting for the board", "yellow"),
        in_colour_of(Status.IN_PROGRESS, f"{len(running)} running"),
        f"{sum(card.id not in started for card in queued):,} queued",
        in_colour_of(Status.IN_REVIEW, f"{delivered:,} delivered"),
        f"today {describe_spend(spent)}" if spent.tokens else "nothing spent today",
        Painted(", ".join(f"{job.identifier} ({job.step})" for job in running), "dim"),
    )
    return joined(SEPARATOR, filter(None, parts))
