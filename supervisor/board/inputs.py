"""Reading what a caller sent. Whatever passes here can be stored and sent back."""

import json
import math
from collections.abc import Collection, Iterable
from functools import lru_cache

from supervisor.board.model import Actor
from supervisor.board.refusals import invalid
from supervisor.foundation.vocabulary import Json

MAX_DEPTH = 32
MAX_INTEGER = 2**63 - 1  # SQLite's
MIN_REASON_LENGTH = 8


def require_storable(value: object, where: str, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise invalid(where, f"must not nest deeper than {MAX_DEPTH} levels")
    match value:
        case str() if "\0" in value or value.encode(errors="replace").decode() != value:
            raise invalid(where, "must not hold a NUL or half a surrogate pair")
        case int() if abs(value) > MAX_INTEGER:
            raise invalid(where, "must not hold an integer wider than 64 bits")
        case float() if not math.isfinite(value):
            raise invalid(where, "must hold only finite numbers")
        case list() | tuple():
            for item in value:
                require_storable(item, where, depth + 1)
        case dict():
            require_storable([*value, *value.values()], where, depth)


@lru_cache(maxsize=64)
def parse_actor(header: bytes) -> Actor:
    """A caller who does not say who they are is the local human, as on taskd."""
    try:
        said = json.loads(header)
    except (ValueError, RecursionError):
        said = None
    if not (isinstance(said, dict) and is_text(said.get("id"))):
        return Actor.named("local", "human")
    require_storable(said, "X-Taskctl-Actor")
    return Actor.named(said["id"], said["kind"].strip() if is_text(said.get("kind")) else "human")


def is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def whole_number(name: str, text: str, low: int = 0, high: int = MAX_INTEGER) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20 and low <= int(text) <= high):
        raise invalid(name, f"must be a whole number from {low} to {high}")
    return int(text)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise invalid(name, f"must be one of: {', '.join(choices)}")
    return value


class Body:
    """A JSON object with typed access. A null field reads as an absent one; ``in`` tells them apart."""

    def __init__(self, fields: Json) -> None:
        self.fields = fields

    @classmethod
    def parse(cls, raw: bytes) -> "Body":
        try:
            fields = json.loads(raw.decode()) if raw.strip() else {}
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise invalid("The body", "must be one JSON object in UTF-8")
        require_storable(fields, "The body")
        return cls(fields)

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def flag(self, name: str) -> bool:
        return self.fields.get(name) is True

    def text(self, name: str) -> str | None:
        value = self.fields.get(name)
        if value is not None and not isinstance(value, str):
            raise invalid(name, "must be a string")
        return value

    def trimmed(self, name: str) -> str | None:
        return (self.text(name) or "").strip() or None

    def required(self, name: str) -> str:
        if not (value := self.trimmed(name)):
            raise invalid(name, "must be a string that is not blank")
        return value

    def reason(self) -> str:
        """The reason for an act that is kept on record."""
        reason = self.trimmed("reason") or ""
        if len(reason) < MIN_REASON_LENGTH:
            raise invalid("reason", f"must be given, in at least {MIN_REASON_LENGTH} characters")
        return reason

    def choice(self, name: str, choices: Collection[str], default: str | None = None) -> str:
        value = self.fields.get(name)
        return one_of(name, default if value is None else value, choices)

    def integer(self, name: str) -> int | None:
        value = self.fields.get(name)
        if value is not None and type(value) is not int:
            raise invalid(name, "must be an integer")
        return value

    def mapping(self, name: str) -> Json:
        value = self.fields.get(name)
        if value is not None and not isinstance(value, dict):
            raise invalid(name, "must be an object")
        return value or {}

    def texts(self, name: str) -> list[str]:
        value = self.fields.get(name)
        if value is not None and not (isinstance(value, list) and all(map(is_text, value))):
            raise invalid(name, "must be a list of strings that are not blank")
        return [text.strip() for text in value or []]

    def labels(self) -> list[str]:
        labels = list(dict.fromkeys(self.texts("labels")))
        if len(labels) > 32 or any(len(label) > 64 for label in labels):
            raise invalid("labels", "must be at most 32, of at most 64 characters each")
        return labels


class Query:
    """A query string. An empty value reads as an absent one."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._pairs = [(name, value) for name, value in pairs if value]
        require_storable(self._pairs, "The query")

    def every(self, name: str) -> list[str]:
        values = [value for key, value in self._pairs if key == name]
        if len(values) > 64:
            raise invalid(name, "must not be given more than 64 times")
        return values

    def text(self, name: str) -> str | None:
        return next(iter(self.every(name)), None)

    def flag(self, name: str) -> bool:
        return (self.text(name) or "").lower() in ("1", "true", "yes", "on")

    def number(self, name: str, default: int, low: int = 0, high: int = MAX_INTEGER) -> int:
        return whole_number(name, self.text(name) or str(default), low, high)

    def newest_first(self) -> bool:
        return one_of("order", self.text("order") or "asc", ("asc", "desc")) == "desc"
