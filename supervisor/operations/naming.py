"""A project's id and its cards' prefix, from any folder name. Pure."""

import re
import string
import unicodedata
from collections.abc import Collection, Iterator
from itertools import count, product

from supervisor.foundation.vocabulary import MAX_PREFIX_LENGTH

MAX_ID_LENGTH = 40


def unused_project_id(name: str, taken: Collection[str]) -> str:
    stem = "-".join(_words(name)).lower()[:MAX_ID_LENGTH].strip("-") or "project"
    return next(each for number in count(1) if (each := stem if number == 1 else f"{stem}-{number}") not in taken)


def unused_prefix(name: str, taken: Collection[str]) -> str:
    return next(prefix for prefix in _prefixes("".join(_words(name)).upper() or "CARD") if prefix not in taken)


def _prefixes(letters: str) -> Iterator[str]:
    yield letters[:MAX_PREFIX_LENGTH]
    for length in range(1, MAX_PREFIX_LENGTH + 1):
        for ending in product("23456789" + string.ascii_uppercase, repeat=length):
            yield letters[: MAX_PREFIX_LENGTH - length] + "".join(ending)


def _words(name: str) -> list[str]:
    return re.findall(r"[A-Za-z0-9]+", unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode())
