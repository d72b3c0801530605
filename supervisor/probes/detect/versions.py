"""Versions, compared as three numbers."""

import re

_VERSION = re.compile(r"v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})")
_WORD = re.compile(r"[\w.+-]{1,64}", re.ASCII)


def version_text(value: object) -> str | None:
    """What another program calls its version, if that is one short word."""
    return value if isinstance(value, str) and _WORD.fullmatch(value) else None


def compare(one: str | None, other: str | None) -> str | None:
    """Whether ``one`` is older, the same or newer. None if either is unknown."""
    first, second = _numbers(one), _numbers(other)
    if not first or not second:
        return None
    return "same" if first == second else "older" if first < second else "newer"


def _numbers(version: str | None) -> tuple[int, ...]:
    match = _VERSION.match(version or "")
    return tuple(map(int, match.groups())) if match else ()
