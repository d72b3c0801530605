"""Caps on what a card and a day may use. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass

from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.spending import Spend
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.text import count, dollars

WARNING_SHARE = 0.8
LARGEST_RESERVE = 0.1  # of a cap, so that one costly run in the past cannot keep all others from starting


@dataclass(frozen=True)
class Cap:
    key: str
    limit: float
    used: float

    @property
    def is_in_dollars(self) -> bool:
        return self.key.endswith("USD")

    @property
    def is_reached(self) -> bool:
        return self.used >= self.limit

    def amount(self, number: float) -> str:
        return dollars(number) if self.is_in_dollars else f"{number:,.0f} tokens"

    def __str__(self) -> str:
        return f"{self.amount(self.used)} of {self.amount(self.limit)} ({self.key})"

    @property
    def remedy(self) -> str:
        return f"meerkat config set {self.key} AMOUNT"


def card_caps(settings: LoopSettings, spend: Spend) -> list[Cap]:
    return list(_caps("CARD", settings.card_budget_usd, settings.card_budget_tokens, spend))


def day_caps(settings: LoopSettings, spend: Spend) -> list[Cap]:
    return list(_caps("DAILY", settings.daily_budget_usd, settings.daily_budget_tokens, spend))


def _caps(scope: str, usd: float | None, tokens: int | None, spend: Spend) -> Iterator[Cap]:
    if usd is not None:
        yield Cap(f"{scope}_BUDGET_USD", usd, spend.usd)
    if tokens is not None:
        yield Cap(f"{scope}_BUDGET_TOKENS", tokens, spend.tokens)


def reached(caps: list[Cap]) -> Cap | None:
    return next((cap for cap in caps if cap.is_reached), None)


def card_budget_wait(settings: LoopSettings, spend: Spend) -> Wait | None:
    if cap := reached(card_caps(settings, spend)):
        reason = f"It has reached its budget: {cap}. Its work is kept. To go on, raise it with: {cap.remedy}"
        return Wait.of(WaitCode.CARD_BUDGET, reason, remedy=cap.remedy)
    return None


def lacks_room(caps: list[Cap], typical: Spend, runs: int) -> Cap | None:
    """The cap that has too little left for this many more runs. A run that is cut off at once gets nothing done."""
    for cap in caps:
        reserve = min(typical.usd if cap.is_in_dollars else typical.tokens, LARGEST_RESERVE * cap.limit)
        if cap.is_reached or round(cap.limit - cap.used - runs * reserve, 8) < 0:
            return cap
    return None


def dollars_left(caps: list[Cap]) -> float | None:
    return min((cap.limit - cap.used for cap in caps if cap.is_in_dollars), default=None)


def describe_limits(settings: LoopSettings) -> str:
    def limits(caps: list[Cap]) -> str:
        return " and ".join(cap.amount(cap.limit) for cap in caps) or "no cap on"

    card, day = limits(card_caps(settings, Spend())), limits(day_caps(settings, Spend()))
    return f"{count(settings.max_concurrency, 'card')} at once, {card} a card, {day} a day"
