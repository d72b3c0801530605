"""Where a cap does not hold in mid-run, in words for the user who set it."""

from collections.abc import Iterable
from contextlib import suppress

from supervisor.agents.kind import Metering
from supervisor.agents.prices import read_prices
from supervisor.agents.registry import kind_in
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.text import duration
from supervisor.loop.host.agents import installed_kinds

_FACTS = {
    Metering.ROUGH: "tells only a rough figure until its turn ends, so a cap may be overshot.",
    Metering.AFTER_TURN: "reports only tokens, at the end. So no cap holds in mid-turn, and one in dollars never.",
    Metering.UNKNOWN: "may report all, some or none of what it uses, so no cap is sure to hold for it.",
    Metering.NONE: "does not report what it uses, so no cap holds for it.",
}


def cap_caveat(kind: str, metering: Metering, settings: LoopSettings, *, is_priced: bool) -> str | None:
    has_dollar_cap = (settings.card_budget_usd, settings.daily_budget_usd) != (None, None)
    has_token_cap = (settings.card_budget_tokens, settings.daily_budget_tokens) != (None, None)
    if metering == Metering.EXACT or not (has_dollar_cap or has_token_cap):
        return None
    facts = [f"{kind} {_FACTS[metering]}"] if metering in _FACTS else []
    if has_dollar_cap and not is_priced and metering in (Metering.IF_PRICED, Metering.ROUGH):
        facts.append(f"A cap in dollars counts {kind} only if its model has a price, which prices.json can give.")
    limit = f"SESSION_TURN_TIMEOUT ends each of its runs after {duration(settings.session_turn_timeout)}."
    return " ".join([*facts, limit]) if facts else None


def caveat_of(config: Config, kind: str, model: str | None = None) -> str | None:
    is_priced = False
    with suppress(ConfigError):
        is_priced = bool(read_prices(config.prices_file).of(model or config.kinds[kind].settings.model or ""))
    return cap_caveat(kind, kind_in(config, kind).metering, config.loop, is_priced=is_priced)


def caveats_for(config: Config, cards: Iterable[tuple[str | None, str | None]]) -> list[str]:
    """For cards with these kinds and models. Any installed kind may review them, or stand in for one that is held."""
    installed, used = installed_kinds(config), dict[tuple[str, str | None], None]()
    for named, model in cards:
        first = named or next(iter(installed), None)
        used |= {(kind, model if kind == first else None): None for kind in filter(None, (named, *installed))}
    return list(dict.fromkeys(filter(None, (caveat_of(config, *each) for each in used))))
