"""What follows for other cards when a run spends or ends, or a card is blocked: stops, holds and alerts."""

import time
from collections.abc import Iterator

import structlog

from loopstate.alerts import Alert
from loopstate.holds import AGENT_TROUBLE, Hold, kind_scope
from loopstate.job import Job, Lane, Result
from loopstate.ledger import Run
from supervisor.agents.events import Failure
from supervisor.agents.registry import KINDS
from supervisor.foundation.layers import value_of
from supervisor.keeper import client
from supervisor.loop import budget, holding
from supervisor.loop.context import Context
from supervisor.loop.limits import Limits, describe_hold
from supervisor.loop.questions import question_alert

log = structlog.get_logger()


def enforce_caps(context: Context) -> None:
    """Stop every agent that has no budget left. When the day's is used up, that is all of them."""
    runs = [run for run in context.store.ledger.open_runs() if run.kind in KINDS]
    limits = Limits.of(context.config.loop, context.store)
    for run in runs:
        if budget.reached([*limits.day_caps, *limits.card_caps(run.subject or run.job_id)]):
            client.stop(context.config.state.run_folder(run.id), client.Stop.BUDGET)


def after_spending(context: Context, job: Job, run: Run) -> None:
    """Part of the change that stores the run."""
    limits, store = Limits.of(context.config.loop, context.store), context.store
    for alert in _budget_alerts(limits, job, run):
        raise_alert(context, alert)
    hold = store.holds.find(kind_scope(run.kind), AGENT_TROUBLE)
    if hold and run.ended_at is None and holding.ends_hold(hold, run, limits.now):
        _lift(context, hold, run.kind)


def _budget_alerts(limits: Limits, job: Job, run: Run) -> Iterator[Alert]:
    card, today = job.order.identifier, limits.day[0]
    card_caps = limits.card_caps(job.card_id)
    for subject, period, caps in ((card, job.card_id, card_caps), ("The day", today, limits.day_caps)):
        for cap in caps:
            if cap.used >= budget.WARNING_SHARE * cap.limit:
                state = "has reached its budget" if cap.is_reached else "is near its budget"
                key = f"budget:{period}:{cap.key}:{cap.limit}:{cap.is_reached}"
                yield Alert(key, "budget", f"{subject} {state}: {cap}.", card if period == job.card_id else None)
    caps = [*card_caps, *limits.day_caps]
    if run.tokens and run.cost_usd is None and caps and all(cap.is_in_dollars for cap in caps):
        yield Alert(
            f"unpriced:{today}:{run.kind}",
            "unpriced",
            f"Runs of {run.kind} ({run.model or 'an unnamed model'}) are unpriced, so no dollar cap bounds them. "
            "Set CARD_BUDGET_TOKENS and DAILY_BUDGET_TOKENS, or give the model's price in prices.json.",
        )


def after_agent_run(context: Context, job: Job, run: Run, failure: Failure | None) -> None:
    """Part of the change that stores the run's end."""
    after_spending(context, job, run)
    now, before = time.time(), context.store.holds.find(kind_scope(run.kind), AGENT_TROUBLE)
    if failure and failure.cause in holding.HOLDING_CAUSES:
        kind = context.config.kinds[run.kind]
        unpassed = [
            name
            for name in KINDS[run.kind].provider_keys
            if value_of(kind.layers, name) and name not in kind.settings.agent_env
        ]
        hold = holding.hold_for(run, failure, before, unpassed, now, context.config.loop.retry_backoff)
        context.store.holds.place(hold)
        # A failed canary is the same trouble still, and no news.
        if before is None:
            raise_alert(context, Alert(f"hold:{run.id}", "hold", describe_hold(hold, now)))
    elif before and holding.ends_hold(before, run, now):
        _lift(context, before, run.kind)


def after_job(context: Context, job: Job) -> None:
    """Part of the change that stores the job's end."""
    holds, order = context.store.holds, job.order
    if job.lane == Lane.TRIAL and job.result == Result.FAILED:
        message = f"Project {order.project} already fails on its base, so its cards are held. {job.reason}"
        raise_alert(context, Alert(f"{job.id}:{order.base}", "hold", message), is_logged=True)
    elif job.lane == Lane.DIRECTOR and job.result != Result.PASSED:
        raise_alert(context, question_alert(job, order.work_report, job.id))
    elif job.lane != Lane.WORKER:
        return
    elif job.result == Result.ASKED:
        raise_alert(context, question_alert(job, job.reason or "", f"{job.id}:{order.mark}"))
    elif job.result == Result.PASSED:
        holds.forget_failures(order.project)
    elif job.result == Result.FAILED:
        message = f"{order.identifier} is blocked. {job.reason}"
        raise_alert(
            context, Alert(f"blocked:{job.id}:{order.mark}", "blocked", message, order.identifier), is_logged=True
        )
        in_a_row = holds.count_failure(order.project, job.id, holding.failure_signature(job))
        if (hold := holding.hold_for_failures(job, in_a_row)) and not holds.find(hold.scope, hold.cause):
            holds.place(hold)
            raise_alert(context, Alert(f"hold:{job.id}:{order.mark}", "hold", hold.reason))


def _lift(context: Context, hold: Hold, kind: str) -> None:
    context.store.holds.lift(hold)
    log.info(f"{kind} works again")
    context.tick_bell.ring()


def raise_alert(context: Context, alert: Alert, *, is_logged: bool = False) -> None:
    """Inside a change of the store."""
    if not context.store.alerts.has(alert.key):
        context.store.alerts.add(alert, time.time(), to_send=context.config.loop.notify is not None)
        context.notifier_bell.ring()
        context.tick_bell.ring()  # not idle until the notifier has had its turn
        if not is_logged:
            log.warning(alert.message)
