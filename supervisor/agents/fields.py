"""Values out of a record that we did not write. One of the wrong type or size counts as absent."""

import json

from supervisor.foundation.vocabulary import Json

MAX_TEXT = 4000
MAX_NAME = 100
MAX_TOKENS = 10**11
MAX_USD = 10**6
MAX_EPOCH = 10**10
TELLING_ARGUMENTS = ("command", "file_path", "path", "pattern", "query", "url", "description")


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    # JSON can spell a lone surrogate, which neither SQLite nor a terminal will take.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def name(value: object) -> str:
    return text(value)[:MAX_NAME]


def positive(value: object, limit: int) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= limit:
        return float(value)
    return None


def tokens(record: Json, *keys: str) -> int:
    return sum(int(positive(record.get(key), MAX_TOKENS) or 0) for key in keys)


def dollars(value: object) -> float | None:
    return positive(value, MAX_USD)


def http_status(value: object) -> int | None:
    return int(positive(value, 599) or 0) or None


def prose(content: object) -> str:
    """The text of a message's content, which is a string or a list of blocks."""
    return text(content) or "\n".join(filter(None, (text(block.get("text")) for block in mappings(content))))


def summary(arguments: object) -> str:
    """What a tool call is about."""
    given = mapping(arguments)
    for key in TELLING_ARGUMENTS:
        if found := text(given.get(key)):
            return clip(found)
    return clip(text(json.dumps(given, ensure_ascii=False))) if given else ""


def clip(words: str, limit: int = MAX_TEXT) -> str:
    """Cut from the middle, since a conclusion is as likely to come last as first."""
    if len(words) <= limit:
        return words
    kept = (limit - len(" … ")) // 2
    return f"{words[:kept]} … {words[-kept:]}"
