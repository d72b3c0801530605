"""The ``KEY=VALUE`` text format, as taskctl reads it: no escapes, no expansion, no trailing comments. No I/O."""

import re
from dataclasses import dataclass

from supervisor.foundation.errors import UsageError

_EXPORT = re.compile(r"^export\s+")


@dataclass(frozen=True)
class Entry:
    key: str
    value: str
    line: int


@dataclass(frozen=True)
class EnvText:
    entries: tuple[Entry, ...] = ()
    malformed_lines: tuple[int, ...] = ()


def parse(text: str) -> EnvText:
    entries, malformed = [], []
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.replace("\ufeff", "").strip()
        # A lone CR ends no line for taskctl, although an editor shows what follows it as a setting.
        if "\r" in line:
            malformed.append(number)
            continue
        if not line or line.startswith("#"):
            continue
        key, equals, value = line.partition("=")
        key = _EXPORT.sub("", key.strip())
        if equals and key:
            entries.append(Entry(key, unquote(value.strip()), number))
        else:
            malformed.append(number)
    return EnvText(tuple(entries), tuple(malformed))


def unquote(value: str) -> str:
    quoted = len(value) >= 2 and value[0] == value[-1] and value[0] in "\"'"
    return value[1:-1] if quoted else value


def with_value(text: str, key: str, value: str | None) -> str:
    """Set a key on its first line, or remove it if ``value`` is None. Comments and other keys stay."""
    carriage = "\r" if "\r\n" in text else ""
    lines = text.removesuffix("\n").split("\n") if text else []
    places = [entry.line - 1 for entry in parse(text).entries if entry.key == key]
    exported = bool(places and _EXPORT.match(lines[places[0]].strip()))
    kept = [line for index, line in enumerate(lines) if index not in places]
    if value is not None:
        line = f"{'export ' if exported else ''}{key}={_quote(key, value)}{carriage}"
        kept.insert(places[0] if places else len(kept), line)
    return "".join(f"{line}\n" for line in kept)


def _quote(key: str, value: str) -> str:
    if re.search(r"[\n\r\0\ufeff]", value):
        raise UsageError(f"The value for {key} must be a single line of text.")
    if re.search(r"[\s#\"'`\\$]", value) is None:
        return value
    # A reader removes one pair of quotes and undoes no escapes, so either quote is safe around anything.
    return f"'{value}'" if "'" not in value else f'"{value}"'
