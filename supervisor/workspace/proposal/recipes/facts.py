"""What a recipe is chosen from, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Facts:
    paths: frozenset[str]
    """Every committed file."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """The content of the top-level manifests among them."""
    tests_are_scripts: bool = False
    """Whether the files named like Python tests define none, as with a stray ``test.py``."""
    tests_need_pytest: bool = False
    """Whether a committed Python test is one that unittest could not run."""
    installed_pytest: str | None = None
    """The command for a pytest that this machine already has."""
    has_uv: bool = False

    def text(self, name: str) -> str:
        return self.texts.get(name, "").removeprefix("\ufeff")


@dataclass(frozen=True)
class Recipe:
    reason: str
    setup: str | None = None
    verify: str | None = None


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table at ``keys`` in a parsed manifest, empty where the manifest holds anything else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
