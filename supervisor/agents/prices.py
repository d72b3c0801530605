"""What tokens cost, for a CLI that does not say or has not said yet."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.agents.events import Usage
from supervisor.agents.fields import MAX_USD
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.userfile import json_fault, read_users_file

Price = tuple[float, ...]  # dollars per million tokens, in the order of COLUMNS

FORMAT_VERSION = 1
COLUMNS = ("input", "cached", "output")
EXAMPLE = '{"input": 2, "cached": 0.2, "output": 10}'

# docs/reference/agents.md says where and when these are from.
BUILT_IN: Mapping[str, Price] = {
    "haiku": (1, 0.1, 5),
    "haiku-5": (0.1, 0.01, 0.5),
    "sonnet": (3, 0.3, 15),
    "sonnet-5": (2, 0.2, 10),
    "sonnet-5-": (2, 0.1, 10),
    "opus": (5, 0.5, 25),
    "opus-5-": (4, 0.2, 20),
    "fable": (10, 1, 50),
    "fable-5-1": (10, 0.25, 50),
    "fable-5-2": (8, 0.2, 40),
    "gemini-2.5-flash": (0.3, 0.03, 2.5),
    "gemini-2.5-flash-lite": (0.1, 0.01, 0.4),
    "gemini-2.5-pro": (0.75, 0.075, 3.75),
    "gemini-3-flash": (0.5, 0.05, 3),
    "gemini-3.1-flash-lite": (0.25, 0.025, 1.5),
    "gemini-3.1-pro": (2, 0.2, 12),
    "gemini-3.5-flash": (1.5, 0.15, 9),
    "gemini-3.5-flash-lite": (0.3, 0.03, 2.5),
    **{f"gemini-3.{minor}-flash": (0.75, 0.075, 3.75) for minor in (6, 7, 8)},
    "gemini-4-argon": (4, 0.2, 20),
    "gemini-4-carbon": (4, 0.2, 20),
    "gemini-4-hydrogen": (1.5, 0.075, 7.5),
    "gemini-4-neon": (3, 0.15, 15),
    "gpt-5.3-codex": (1.75, 0.175, 14),
    "gpt-5.6-luna": (0.2, 0.02, 1.2),
    "gpt-5.6-sol": (4, 0.4, 20),
    "gpt-5.6-terra": (2, 0.2, 12),
    "gpt-6-astra": (10, 1, 50),
    "gpt-6-luna": (0.1, 0.01, 0.5),
    "gpt-6-sol": (2, 0.2, 10),
    "gpt-6.1-sol": (2, 0.1, 10),
    "gpt-6.1-terra": (1, 0.05, 5),
    "gpt-6.2-astra": (8, 0.4, 40),
    "gpt-6.2-sol": (2, 0.1, 10),
    "gpt-6.3-astra": (8, 0.4, 40),
}


@dataclass(frozen=True)
class Prices:
    users: Mapping[str, Price | None] = field(default_factory=dict)

    def of(self, model: str) -> Price | None:
        for table in (self.users, BUILT_IN):
            if matches := [name for name in table if name in model.lower()]:
                return table[max(matches, key=len)]
        return None

    def estimate(self, model: str, usage: Usage) -> float | None:
        if (price := self.of(model)) is None:
            return None
        return sum(count * usd for count, usd in zip(usage.counts, price, strict=True)) / 1e6 or None


def read_prices(file: Path) -> Prices:
    text = read_users_file(file) or ""
    if not text.strip():
        return Prices()
    try:
        document = json.loads(text, parse_int=float)
    except json.JSONDecodeError as error:
        raise ConfigError(json_fault(file, error)) from None
    except RecursionError:
        document = None
    version = document.get("version", FORMAT_VERSION) if isinstance(document, dict) else None
    if isinstance(version, float) and version > FORMAT_VERSION:
        raise ConfigError(f"{file} is for a newer Meerkat (format {version:g}). Upgrade Meerkat.")
    if version != FORMAT_VERSION or not isinstance(document.get("models"), dict):
        raise ConfigError(f'{file} must look like {{"version": {FORMAT_VERSION}, "models": {{"NAME": {EXAMPLE}}}}}.')
    return Prices({name.strip().lower(): _price(file, name, entry) for name, entry in document["models"].items()})


def _price(file: Path, name: str, entry: object) -> Price | None:
    if not name.strip():
        raise ConfigError(f'{file}: a name under "models" is empty. Write a part of the model\'s name there.')
    if entry is None:
        return None
    if not isinstance(entry, dict) or not entry.keys() <= set(COLUMNS):
        raise ConfigError(f'{file}: "{name}" must look like {EXAMPLE}, or be null for no price.')
    given = {"cached": entry.get("input"), **entry}
    for column in COLUMNS:
        if not (isinstance(usd := given.get(column), float) and 0 <= usd <= MAX_USD):
            raise ConfigError(f'{file}: "{column}" of "{name}" must be dollars per million tokens, such as 2.5.')
    return tuple(given[column] for column in COLUMNS)
