"""What may start, and what must stop: the stored holds, the hours and the budgets, as they stand now."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from loopstate.holds import AGENT_TROUBLE, AGENTS, SHORTAGE, Hold
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.spending import Spend
from loopstate.store import Store
from supervisor.foundation.hours import budget_day, clock_time
from supervisor.foundation.settings import LoopSettings
from supervisor.loop.limits import budget
from supervisor.loop.limits.holds import LONGEST_HOLD, ready_for_test_run

HOURS, BUDGET = "hours", "budget"  # causes of the holds that follow from the settings, and are not stored
_WAIT_CODES = {
    HOURS: WaitCode.HOURS,
    BUDGET: WaitCode.DAY_BUDGET,
    AGENT_TROUBLE: WaitCode.AGENT_PAUSED,
    SHORTAGE: WaitCode.SHORTAGE,
}


@dataclass(frozen=True)
class Limits:
    settings: LoopSettings
    store: Store
    now: float

    @classmethod
    def of(cls, settings: LoopSettings, store: Store) -> "Limits":
        return cls(settings, store, time.time())

    @cached_property
    def day(self) -> tuple[float, float]:
        return budget_day(self.settings.hours, self.now)

    @cached_property
    def spent_today(self) -> Spend:
        return self.store.spending.since(self.day[0])

    @cached_property
    def day_caps(self) -> list[budget.Cap]:
        return budget.day_caps(self.settings, self.spent_today)

    def card_caps(self, card_id: str) -> list[budget.Cap]:
        return budget.card_caps(self.settings, self.store.spending.on_card(card_id))

    @cached_property
    def holds(self) -> list[Hold]:
        """The stored holds, and those of the hours and the day's budget."""
        # An end that is further off than any hold lasts was set before the clock was put back.
        holds = [
            ready_for_test_run(hold, self.now) if (hold.until or 0) > self.now + LONGEST_HOLD else hold
            for hold in self.store.holds.all()
        ]
        hours, (_, next_day) = self.settings.hours, self.day
        if hours and not hours.is_open(self.now):
            holds.append(Hold(AGENTS, HOURS, f"Agents start only within HOURS, {hours}.", next_day))
        if cap := budget.reached(self.day_caps):
            reason = f"The day's budget is used up: {cap}. To go on sooner, raise it with: {cap.remedy}"
            holds.append(Hold(AGENTS, BUDGET, reason, next_day, remedy=cap.remedy))
        return holds

    def agent_wait(self, job: JobRecord) -> Wait | None:
        """Why the job's agent may not run now. Much may have happened since its card was admitted."""
        kind = job.spec.agent.kind
        is_kind_running = any(run.kind == kind for run in self.store.ledger.open_runs())
        held = hold_wait(self.holds, job.project, kind, is_kind_running, self.now)
        return held or budget.card_budget_wait(self.settings, self.store.spending.on_card(job.card_id))


def hold_wait(holds: Iterable[Hold], project: str, kind: str | None, is_kind_running: bool, now: float) -> Wait | None:
    """The wait that the first hold on this work causes. ``kind`` is None for work that needs no agent.

    A hold whose time is over is an agent's, and lets one test run start.
    """
    for hold in (hold for hold in holds if hold.covers(project, kind)):
        if hold.is_in_force(now):
            code = _WAIT_CODES.get(hold.cause, WaitCode.PAUSED)
            return Wait.of(code, describe_hold(hold, now), until=hold.until, remedy=hold.remedy)
        if is_kind_running:
            return Wait.of(WaitCode.TEST_RUN, describe_hold(hold, now))
    return None


def describe_hold(hold: Hold, now: float) -> str:
    if hold.until is None:
        return hold.reason
    if not hold.is_in_force(now):
        return f"Waiting for one test run to show that the agent works again. {hold.reason}"
    return f"Until {clock_time(hold.until, now)}: {hold.reason}"
