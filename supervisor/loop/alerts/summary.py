"""Sends the report's summary when the queue comes to rest, and when HOURS ends.

The news is the moment at which a card's work last began or ended. It is in the key of an alert, so the same news is
never told twice, whichever the occasion and however often the supervisor restarts.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from loopstate.alerts import Alert
from loopstate.store import Store
from supervisor.foundation.config import Config
from supervisor.foundation.hours import Hours, budget_day
from supervisor.foundation.transport.client import BoardClient
from supervisor.loop.alerts.raising import raise_alert
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime

Summarize = Callable[[Config, Store, BoardClient | None], Awaitable[str]]

NEWS_LASTS = 86_400  # well within the time for which an alert's key is remembered


@dataclass(frozen=True)
class IdleQueue:
    """The queue after a pass that left nothing under way."""

    has_waiting_cards: bool
    next_due: float | None  # when a card that waits for a known time may go on


@dataclass(frozen=True)
class SummarySender:
    runtime: Runtime
    connection: BoardConnection
    summarize: Summarize

    async def run_once(self, idle: IdleQueue | None) -> None:
        store, settings, now = self.runtime.store, self.runtime.config.loop, self.runtime.clock()
        alert = _end_of_hours(store, settings.hours, now) or _queue_at_rest(store, settings.hours, idle, now)
        if alert is None:
            return
        news = _untold_news(store, now - NEWS_LASTS, now)
        summary = await self._summary() if settings.notify else ""
        with store.change():
            raise_alert(self.runtime, replace(alert, message=f"{alert.message}\n{summary}"), is_logged=True)
            if news:
                store.alerts.add(replace(alert, key=news), now, to_send=False)

    async def _summary(self) -> str:
        try:
            return await self.summarize(self.runtime.config, self.runtime.store, self.connection.client)
        except Exception:  # raised, it would fail every pass, and the user would hear nothing
            log.exception("cannot sum up the night")
            return "Read about it with: meerkat report"


def closings(hours: Hours, now: float) -> tuple[float, float]:
    """When the window last closed, and when it next does."""
    return budget_day(Hours(opens=hours.closes, closes=hours.opens), now)


def _end_of_hours(store: Store, hours: Hours | None, now: float) -> Alert | None:
    if hours is None or hours.is_open(now):
        return None
    opened, closed = budget_day(hours, now)[0], closings(hours, now)[0]
    key = f"hours:{closed}"
    if store.alerts.has(key) or not _untold_news(store, opened, closed):
        return None
    return Alert(key, "hours", f"HOURS ({hours}) has ended.")


def _queue_at_rest(store: Store, hours: Hours | None, idle: IdleQueue | None, now: float) -> Alert | None:
    if idle is None or not _is_at_rest(idle, hours, now) or not (news := _untold_news(store, now - NEWS_LASTS, now)):
        return None
    return Alert(news, "idle", "No card in the queue can start." if idle.has_waiting_cards else "The queue is empty.")


def _is_at_rest(idle: IdleQueue, hours: Hours | None, now: float) -> bool:
    """Whether the night is over. Cards that wait for the user, or for the next day's budget, do not keep it going.

    With HOURS, cards that wait for the budget are reported when the window ends.
    """
    return idle.next_due is None or (hours is None and idle.next_due >= budget_day(None, now)[1])


def _untold_news(store: Store, start: float, end: float) -> str | None:
    moment = store.ledger.last_work_between(start, end)
    return None if moment is None or store.alerts.has(key := f"summary:{moment}") else key
