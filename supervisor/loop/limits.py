"""What may start, and what must stop: the stored holds, the hours and the budgets, as they stand now."""

import time
from dataclasses import dataclass
from functools import cached_property

from loopstate.holds import AGENT_TROUBLE, AGENTS, Hold
from loopstate.job import Job
from loopstate.spending import Spend
from loopstate.store import Store
from supervisor.foundation.hours import budget_day, clock_time
from supervisor.foundation.settings import LoopSettings
from supervisor.loop import budget
from supervisor.loop.holding import LONGEST_HOLD, for_canary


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
        """One that is no longer in force is a kind's, and lets a single canary run start."""
        # An end that is further off than any hold lasts was set before the clock was put back.
        holds = [
            for_canary(hold, self.now) if (hold.until or 0) > self.now + LONGEST_HOLD else hold
            for hold in self.store.holds.all()
        ]
        hours, (_, next_day) = self.settings.hours, self.day
        if hours and not hours.is_open(self.now):
            holds.append(Hold(AGENTS, "hours", f"Agents start only within HOURS, {hours}.", next_day))
        if cap := budget.reached(self.day_caps):
            holds.append(
                Hold(AGENTS, "budget", f"The day's budget is used up: {cap}. To go on sooner, {cap.remedy}", next_day)
            )
        return holds

    def why_agent_waits(self, job: Job) -> str | None:
        """Asked before every run of an agent, since much may have happened since its card was admitted."""
        kind = job.order.kind
        for hold in (hold for hold in self.holds if hold.covers(job.order.project, kind)):
            has_canary = hold.cause == AGENT_TROUBLE and any(run.kind == kind for run in self.store.ledger.open_runs())
            if hold.is_in_force(self.now) or has_canary:
                return describe_hold(hold, self.now)
        return budget.why_card_is_capped(self.settings, self.store.spending.on_card(job.card_id))


def describe_hold(hold: Hold, now: float) -> str:
    if hold.until is None:
        return hold.reason
    if not hold.is_in_force(now):
        return f"One run goes first, as a canary. {hold.reason}"
    return f"Until {clock_time(hold.until, now)}: {hold.reason}"
