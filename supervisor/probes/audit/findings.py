"""What an audit can say. The fields are the keys of its JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from supervisor.foundation.layers import Layer

PROCESS, SHARED, PER_KIND = "process-env", "shared", "per-kind"


@dataclass(frozen=True)
class Conflict:
    severity: Literal["error", "warn"]
    key: str | None
    file: Path | None
    layer: str
    line: int | None
    why: str
    refused: bool = False  # it keeps the settings from loading


@dataclass(frozen=True)
class Recommendation:
    key: str | None
    file: Path | None
    layer: str
    line: int | None
    action: str
    why: str


def refusal(layer: str, file: Path | None, why: str, key: str | None = None, line: int | None = None) -> Conflict:
    return Conflict("error", key, file, layer, line, why, refused=True)


def warning(layer: str, file: Path | None, why: str, key: str | None = None, line: int | None = None) -> Conflict:
    return Conflict("warn", key, file, layer, line, why)


def advice(layer: Layer, key: str, why: str, action: str) -> Recommendation:
    return Recommendation(key, layer.file, name_of(layer), line_of(layer, key), action, why)


def name_of(layer: Layer) -> str:
    return PROCESS if layer.name == "environment" else layer.name


def line_of(layer: Layer, key: str) -> int | None:
    return layer.entries[key].line or None
