"""The kinds of value that a setting can have, read from text as people write it."""

import re
import shlex
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, SecretStr

from supervisor.foundation.envfile import unquote
from supervisor.foundation.hours import Hours
from supervisor.foundation.projects import host_fault
from supervisor.foundation.transport.board_url import normalize
from supervisor.foundation.transport.token import is_token_shape
from supervisor.foundation.vocabulary import AGENT_KINDS, BUILT_IN_KINDS

_UNIT_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_LONGEST_DURATION = 3650 * 86_400


def typed(read: Callable[[str], object]) -> BeforeValidator:
    """A number, switch or choice cannot hold a ``#``, so what follows one is a comment. Free text keeps it."""
    return BeforeValidator(lambda text: read(unquote(str(text).partition("#")[0].strip()).strip()))


def whole_number(least: int, most: int = 1_000_000_000_000) -> BeforeValidator:
    def read(text: str) -> int:
        if re.fullmatch(r"[0-9]{1,18}", text) and least <= int(text) <= most:
            return int(text)
        span = f"from {least} to {most}" if most < 1_000_000_000_000 else f"of {least} or more"
        raise ValueError(f"a whole number {span}")

    return typed(read)


def one_of(*choices: str) -> BeforeValidator:
    def read(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text.lower()

    return typed(read)


def _switch(text: str) -> bool:
    if text.lower() in ("yes", "y", "true", "on", "1"):
        return True
    if text.lower() in ("no", "n", "false", "off", "0"):
        return False
    raise ValueError("yes or no")


def seconds(text: str) -> float:
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)\s*(ms|s|min|m|h|d|)", text.lower())
    value = float(match[1]) * _UNIT_SECONDS[match[2]] if match else 0
    if not 0 < value <= _LONGEST_DURATION:
        raise ValueError("a positive number of seconds, or a duration such as 90s, 30m or 2h (ten years at most)")
    return value


def _size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)\s*(?:([kmgt])i?)?b?", text.lower())
    if not match:
        raise ValueError("a size such as 500M or 2G, or 0 for no limit")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def _amount(text: str, example: str) -> float | None:
    if text.lower() in ("off", "none", "no", "unlimited"):
        return None
    # A comma counts only between thousands: "5,50" could be five and a half, or a slip.
    match = re.fullmatch(
        r"([1-9][0-9]{0,2}(?:,[0-9]{3}){1,4}|[0-9]{1,15})?(\.[0-9]+)?\s*([km]?)", text.lower().replace("_", "")
    )
    if not match or not (match[1] or match[2]):
        raise ValueError(f"an amount of 0 or more, such as {example}, or off")
    return float(f"{(match[1] or '').replace(',', '')}{match[2] or ''}") * {"": 1, "k": 1e3, "m": 1e6}[match[3]]


def _dollars(text: str) -> float | None:
    return _amount(re.sub(r"^\$\s*|\s*(\$|usd)$", "", text, flags=re.IGNORECASE), "5, 5.00 or $5")


def _tokens(text: str) -> int | None:
    amount = _amount(text, "500k or 2M")
    return None if amount is None else round(amount)


def _list(text: str) -> list[str]:
    return re.findall(r"[^,\s]+", text)


def _names(text: str) -> list[str]:
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in _list(text)):
        raise ValueError("names of variables, separated by commas, without their values")
    return _list(text)


def kind_order(text: str, known: Collection[str] = BUILT_IN_KINDS) -> list[str]:
    named = [kind for kind in _list(text.lower()) if kind in known]
    return list(dict.fromkeys([*named, *AGENT_KINDS]))


def _hosts(text: str) -> list[str]:
    if any(map(host_fault, _list(text))):
        raise ValueError("hosts such as api.example.com, separated by commas")
    return _list(text)


def _folders(text: str) -> list[str]:
    folders = [each.strip() for each in text.split(",") if each.strip()]
    if not all(each.startswith(("/", "~/")) for each in folders):
        raise ValueError("paths that start with / or ~/, separated by commas")
    return folders


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise ValueError("words as a shell would split them, with every quote closed") from None


def _token(text: str) -> str:
    if not is_token_shape(text):
        raise ValueError("td_ and 64 hex digits")
    return text


def _path(text: str) -> Path:
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise ValueError("a path, with ~ only before the name of a user who exists") from None


Switch = Annotated[bool, typed(_switch)]
Seconds = Annotated[float, typed(seconds)]
Size = Annotated[int, typed(_size)]
Dollars = Annotated[float | None, typed(_dollars)]
Tokens = Annotated[int | None, typed(_tokens)]
Window = Annotated[Hours | None, typed(lambda text: None if text.lower() in ("off", "always") else Hours.parse(text))]
Names = Annotated[tuple[str, ...], typed(_names)]
Hosts = Annotated[tuple[str, ...], typed(_hosts)]
Folders = Annotated[tuple[str, ...], typed(_folders)]
KindOrder = Annotated[tuple[str, ...], typed(kind_order)]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
Url = Annotated[str, typed(normalize)]
Token = Annotated[SecretStr, typed(_token)]
UserPath = Annotated[Path, BeforeValidator(_path)]
