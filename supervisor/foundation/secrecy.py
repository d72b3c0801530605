"""Keeping known secrets out of a text. Pure."""

from collections.abc import Iterable

from supervisor.foundation.layers import is_secret

SECRET = "<secret>"
_SHORTEST = 8  # hiding a shorter value would garble ordinary words


def worth_hiding(values: Iterable[str]) -> set[str]:
    return {value for value in values if len(value) >= _SHORTEST}


def secrets_among(variables: Iterable[tuple[str, str]]) -> set[str]:
    return worth_hiding(value for name, value in variables if is_secret(name))


def longest_first(secrets: Iterable[str]) -> tuple[str, ...]:
    """The order to hide them in: one that holds another would otherwise be hidden only in part."""
    return tuple(sorted(secrets, key=len, reverse=True))


def redact(text: str, secrets: Iterable[str], mark: str = SECRET) -> str:
    """Shorten a text only afterwards, since half a secret is not recognised."""
    for secret in longest_first(secrets):
        text = text.replace(secret, mark)
    return text
