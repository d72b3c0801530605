"""Where a setting can come from, and how an error points back there."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.foundation.envfile import Entry, EnvText
from supervisor.foundation.errors import ConfigError

_SECRET = re.compile(r"TOKEN(?!S|_FILE)|SECRET|PASSWORD|CREDENTIAL|_KEY|NOTIFY", re.IGNORECASE)

Slot = tuple[str, Path | None, str]  # a layer's name, its file, and a key in it


@dataclass(frozen=True)
class Layer:
    name: str
    entries: Mapping[str, Entry] = field(repr=False)
    file: Path | None = None

    @classmethod
    def of_values(cls, name: str, values: Mapping[str, str | None]) -> "Layer":
        """A blank value is unset: it hides nothing in the layers below."""
        return cls(name, {key: Entry(key, text.strip(), 0) for key, text in values.items() if text and text.strip()})

    @classmethod
    def of_file(cls, name: str, file: Path, text: EnvText) -> "Layer":
        latest = {entry.key: entry for entry in text.entries}
        return cls(name, {key: entry for key, entry in latest.items() if entry.value.strip()}, file)

    def only(self, *keys: str) -> "Layer":
        return Layer(self.name, {key: self.entries[key] for key in keys if key in self.entries}, self.file)

    def slot(self, key: str) -> Slot:
        return self.name, self.file, key

    def without(self, slots: Collection[Slot]) -> "Layer":
        return self.only(*(key for key in self.entries if self.slot(key) not in slots))

    def place_of(self, key: str) -> str:
        return f"{self.file}:{self.entries[key].line}" if self.file else self.name

    def bad_value(self, key: str, expected: str) -> ConfigError:
        # A secret may have been pasted into any of these.
        hidden = is_secret(key) or key.endswith(("_URL", "_ENV", "_ARGS", "_COMMAND", "_TOKEN_FILE"))
        shown = "has a bad value" if hidden else f"is {self.entries[key].value[:80]!r}"
        return BadValue(f"{self.place_of(key)}: {key} {shown}. It must be {expected}.", self, key, expected)


class BadValue(ConfigError):
    def __init__(self, message: str, layer: Layer, key: str, expected: str) -> None:
        super().__init__(message)
        self.layer, self.key, self.expected = layer, key, expected


def is_secret(key: str) -> bool:
    return _SECRET.search(key) is not None


def source_of(layers: Sequence[Layer], key: str) -> Layer | None:
    """The layer whose value wins. ``layers`` has the strongest first."""
    return next((layer for layer in layers if key in layer.entries), None)


def value_of(layers: Sequence[Layer], key: str) -> str | None:
    layer = source_of(layers, key)
    return layer.entries[key].value if layer else None
