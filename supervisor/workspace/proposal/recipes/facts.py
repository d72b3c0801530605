"""The input of every recipe, which is facts about a project, and the output, which is its commands."""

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
    """Whether the files named like Python tests define no test, as with a stray ``test.py``."""
    tests_need_pytest: bool = False
    """Whether a committed Python test is one that unittest could not run."""
    installed_pytest: str | None = None
    """The command for a pytest that this machine already has."""
    has_uv: bool = False

    def text(self, name: str) -> str:
        return self.texts.get(name, "").removeprefix("\ufeff")


@dataclass(frozen=True)
class Recipe:
    reason: str  # what the commands were chosen from, such as "go.mod"
    setup: str | None = None
    verify: str | None = None


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table at ``keys`` in a parsed manifest, or an empty one if the manifest holds anything else there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
