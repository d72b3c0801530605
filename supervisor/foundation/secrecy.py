"""Keeping known secrets out of a text. Pure."""

import re
from collections.abc import Iterable

from supervisor.foundation.layers import is_secret

SECRET = "<secret>"
_SHORTEST = 8  # hiding a shorter value would garble ordinary words
# NAME=value or "name": "value", which covers .env, JSON, YAML, TOML and INI. A quoted value may have several lines.
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s{["'][^\n]*))"""
)


def worth_hiding(values: Iterable[str]) -> set[str]:
    return {value for value in values if len(value) >= _SHORTEST}


def secrets_among(variables: Iterable[tuple[str, str]]) -> set[str]:
    return worth_hiding(value for name, value in variables if is_secret(name))


def secrets_in(text: str) -> dict[str, str]:
    """The secret values in a file of settings, each with its name. A value of several lines counts line by line."""
    found: dict[str, str] = {}
    for name, double_quoted, single_quoted, bare in _SETTING.findall(text):
        if is_secret(name):
            value = double_quoted or single_quoted or re.split(r"\s+#", bare)[0]
            lines = (line.strip() for line in re.split(r"\n|\\n", value))
            found |= dict.fromkeys(worth_hiding(line for line in lines if not line.startswith(("-----", "${"))), name)
    return found


def longest_first(secrets: Iterable[str]) -> tuple[str, ...]:
    """The order to hide them in: one that holds another would otherwise be hidden only in part."""
    return tuple(sorted(secrets, key=len, reverse=True))


def redact(text: str, secrets: Iterable[str], mark: str = SECRET) -> str:
    """Shorten a text only afterwards, since half a secret is not recognised."""
    for secret in longest_first(secrets):
        text = text.replace(secret, mark)
    return text
