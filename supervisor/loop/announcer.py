"""Sends the report's summary when the queue comes to rest, and when HOURS ends.

The news is the moment at which a card's work last began or ended. It is in the key of an alert, so the same news is
never told twice, whichever the occasion and however often the supervisor restarts.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace

import structlog

from loopstate.alerts import Alert
from loopstate.store import Store
from supervisor.foundation.hours import Hours, budget_day
from supervisor.loop.consequences import raise_alert
from supervisor.loop.context import Context
from supervisor.loop.situation import Plan

log = structlog.get_logger()

Summarize = Callable[[Context], Awaitable[str]]

NEWS_LASTS = 86_400  # well within the time for which an alert's key is remembered


async def announce(context: Context, summarize: Summarize, idle_plan: Plan | None, now: float) -> None:
    """``idle_plan`` is that of a pass after which nothing is under way."""
    store, settings = context.store, context.config.loop
    alert = _end_of_hours(store, settings.hours, now) or _queue_at_rest(store, settings.hours, idle_plan, now)
    if alert is None:
        return
    news = _untold_news(store, now - NEWS_LASTS, now)
    summary = await _summary(context, summarize) if settings.notify else ""
    with store.change():
        raise_alert(context, replace(alert, message=f"{alert.message}\n{summary}"), is_logged=True)
        if news:
            store.alerts.add(replace(alert, key=news), now, to_send=False)


async def _summary(context: Context, summarize: Summarize) -> str:
    try:
        return await summarize(context)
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


def _queue_at_rest(store: Store, hours: Hours | None, plan: Plan | None, now: float) -> Alert | None:
    if plan is None or not is_at_rest(plan, hours, now) or not (news := _untold_news(store, now - NEWS_LASTS, now)):
        return None
    return Alert(news, "idle", "No card in the queue can start." if plan.waits else "The queue is empty.")


def is_at_rest(plan: Plan, hours: Hours | None, now: float) -> bool:
    """Cards that wait for the user do not keep the night going, nor do those that wait for the next day's budget.

    With HOURS, the latter are left to the window's end.
    """
    return plan.next_due is None or (hours is None and plan.next_due >= budget_day(None, now)[1])


def _untold_news(store: Store, start: float, end: float) -> str | None:
    moment = store.ledger.last_work_between(start, end)
    return None if moment is None or store.alerts.has(key := f"summary:{moment}") else key
