"""What an audit may show of a file's keys and values. No I/O."""

import re
from collections.abc import Collection, Iterable

from supervisor.foundation.envfile import Entry
from supervisor.foundation.layers import is_secret
from supervisor.foundation.secrecy import redact, worth_hiding

SET, HIDDEN = "<set>", "<hidden>"

_NAME = re.compile(r"[A-Z_][A-Z0-9_]{0,63}|[a-z]+(?:_[a-z]+)+|(?i:TASKD|TASKCTL|MEERKAT)_[A-Za-z_-]{1,48}")
_TOKEN = re.compile(r"td_[0-9a-f]{8,}", re.IGNORECASE)


def shown_key(entry: Entry) -> str:
    """A pasted URL, or base64 with its padding, also has an ``=``, and what comes before that parses as a key."""
    is_padded = "_" not in entry.key and not entry.value.strip("=")
    return entry.key if _NAME.fullmatch(entry.key) and not is_padded and not _TOKEN.search(entry.key) else HIDDEN


def secrets_in(entries: Iterable[Entry]) -> frozenset[str]:
    values = (entry.value for entry in entries if is_secret(entry.key) and not entry.key.endswith(("_FILE", "_DIR")))
    forms = (form.strip(" \"'") for value in values for form in (value, value.partition(" #")[0]))
    return frozenset(worth_hiding(forms))


def scrub(text: str, secrets: Collection[str]) -> str:
    return _TOKEN.sub(HIDDEN, redact(text, secrets, HIDDEN))


def shown_value(key: str, value: object, secrets: Collection[str]) -> object:
    # Any word of a command line may be a key, and a token's path may be a token pasted by mistake.
    if value and (is_secret(key) or key.endswith(("_ARGS", "_COMMAND", "_TOKEN_FILE"))):
        return SET
    if isinstance(value, tuple):
        return value if key.endswith("_ORDER") else tuple(_name(word, secrets) for word in value)
    if not isinstance(value, str):
        return value
    # The loader accepts no board URL with a password or a query, but free text can hold any.
    return scrub(value if key == "TASKD_URL" else re.sub(r"\S+", _unless_url, value), secrets)


def _unless_url(word: re.Match[str]) -> str:
    return HIDDEN if "://" in word[0] or (":" in word[0] and "@" in word[0]) else word[0]


def _name(word: str, secrets: Collection[str]) -> str:
    return scrub(word, secrets) if _NAME.fullmatch(word) else HIDDEN
