"""The ledger, added up by day, project, kind and card."""

from dataclasses import asdict
from typing import get_args

from loopstate.spending import Grouping, Spend
from loopstate.store import Store
from loopstate.timestamps import to_iso
from supervisor.foundation.config import Config
from supervisor.foundation.hours import budget_day
from supervisor.foundation.text import dollars
from supervisor.foundation.vocabulary import Json
from supervisor.loop.limits.current import Limits


def as_json(spend: Spend) -> Json:
    fields = asdict(spend)
    usd = fields.pop("usd")
    return {
        **fields,
        "cost_usd": usd or None,
        "text": describe_spend(spend),
        "cost_text": describe_cost(spend) if usd else None,
    }


def today(limits: Limits) -> Json:
    caps = [
        {**asdict(cap), "text": str(cap), "used_text": cap.amount(cap.used), "limit_text": cap.amount(cap.limit)}
        for cap in limits.day_caps
    ]
    return {"since": to_iso(limits.day[0]), **as_json(limits.spent_today), "caps": caps}


def by_day(config: Config, store: Store, now: float, days: int) -> list[Json]:
    """The latest first, and only those on which anything was used."""
    found, (start, end) = [], budget_day(config.loop.hours, now)
    for _ in range(days):
        groups = {grouping: store.spending.by(grouping, start, end) for grouping in get_args(Grouping)}
        if groups["kind"]:
            total = Spend.of(*map(sum, zip(*(vars(spend).values() for spend in groups["kind"].values()), strict=True)))
            parts = {f"{by}s": {name: as_json(spend) for name, spend in group.items()} for by, group in groups.items()}
            found.append({"since": to_iso(start), **as_json(total), **parts})
        start, end = budget_day(config.loop.hours, start - 1)
    return found


def describe_spend(spend: Spend) -> str:
    is_unpriced = spend.tokens and spend.unpriced_tokens == spend.tokens
    return f"{spend.tokens:,} tokens, {'unpriced' if is_unpriced else describe_cost(spend)}"


def describe_cost(spend: Spend) -> str:
    """The dollars, and how far they can be trusted."""
    parts = [
        "estimated" if spend.estimated_usd == spend.usd else f"{dollars(spend.estimated_usd)} estimated",
        "notional" if spend.notional_usd == spend.usd else f"{dollars(spend.notional_usd)} notional",
        f"and {spend.unpriced_tokens:,} tokens unpriced",
    ]
    amounts = (spend.estimated_usd, spend.notional_usd, spend.unpriced_tokens)
    remarks = ", ".join(part for part, amount in zip(parts, amounts, strict=True) if amount)
    return dollars(spend.usd) + (f" ({remarks})" if remarks else "")
