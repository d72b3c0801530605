"""What follows for other cards when a run spends or ends, or a card is blocked: holds and alerts.

Call each ``after_`` function inside the change of the store that records its cause.
"""

from collections.abc import Iterator

from loopstate.alerts import Alert
from loopstate.holds import AGENT_TROUBLE, Hold, kind_scope
from loopstate.ledger import Run
from loopstate.lifecycle.record import JobRecord
from supervisor.agents.events import Failure
from supervisor.agents.registry import kind_in
from supervisor.foundation.layers import value_of
from supervisor.loop.alerts.raising import raise_alert
from supervisor.loop.limits import budget, holds
from supervisor.loop.limits.current import Limits, describe_hold
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime


def limits_of(runtime: Runtime) -> Limits:
    return Limits(runtime.config.loop, runtime.store, runtime.clock())


def runs_over_budget(runtime: Runtime) -> list[Run]:
    """The live agents that have no budget left. When the day's is used up, that is all of them."""
    limits = limits_of(runtime)
    return [
        run
        for run in runtime.store.ledger.open_runs()
        if run.is_agent and budget.reached([*limits.day_caps, *limits.card_caps(run.subject or run.job_id)])
    ]


def after_spending(runtime: Runtime, job: JobRecord, run: Run) -> None:
    """Warn of a budget that is nearly used, and lift the hold whose test run has worked for long enough."""
    limits = limits_of(runtime)
    for alert in _budget_alerts(limits, job, run):
        raise_alert(runtime, alert)
    hold = runtime.store.holds.find(kind_scope(run.kind), AGENT_TROUBLE)
    if hold and run.ended_at is None and holds.ends_hold(hold, run, limits.now):
        _lift(runtime, hold, run.kind)


def _budget_alerts(limits: Limits, job: JobRecord, run: Run) -> Iterator[Alert]:
    card, today = job.identifier, limits.day[0]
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


def after_agent_run(runtime: Runtime, job: JobRecord, run: Run, failure: Failure | None) -> None:
    """Hold an agent that met a usage limit, a failed login or empty credit, and lift its hold once it works."""
    after_spending(runtime, job, run)
    now, before = runtime.clock(), runtime.store.holds.find(kind_scope(run.kind), AGENT_TROUBLE)
    kind = runtime.config.kinds.get(run.kind)
    if kind and failure and failure.cause in holds.HOLDING_CAUSES:
        unpassed = [
            name
            for name in kind_in(runtime.config, run.kind).provider_keys
            if value_of(kind.layers, name) and name not in kind.settings.agent_env
        ]
        hold = holds.hold_for(run, failure, before, unpassed, now, runtime.config.loop.retry_backoff)
        runtime.store.holds.place(hold)
        if before is None:  # a failed test run is no news
            raise_alert(runtime, Alert(f"hold:{run.id}", "hold", describe_hold(hold, now)))
    elif before and holds.ends_hold(before, run, now):
        _lift(runtime, before, run.kind)


def after_blocked_card(runtime: Runtime, job: JobRecord, reason: str) -> None:
    """Hold a project whose cards keep failing the same way, since the fault is then unlikely to be theirs."""
    stored = runtime.store.holds
    in_a_row = stored.count_failure(job.project, job.id, holds.failure_signature(job.identifier, reason))
    if (hold := holds.hold_for_failures(job, reason, in_a_row)) and not stored.find(hold.scope, hold.cause):
        stored.place(hold)
        raise_alert(runtime, Alert(f"hold:{job.id}:{job.spec.claim.mark}", "hold", hold.reason))


def _lift(runtime: Runtime, hold: Hold, kind: str) -> None:
    runtime.store.holds.lift(hold)
    log.info(f"{kind} works again")
