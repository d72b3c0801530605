"""What a traversal found. It knows no library and no catalog."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

ROOT = "."
LISTED_DEPTH = 3

Ecosystem = Literal["npm", "pypi"]


@dataclass(frozen=True)
class Dependency:
    """A library that a manifest names. Type stubs and the repository's own packages are none."""

    name: str
    ecosystem: Ecosystem = "npm"
    is_dev: bool = False
    major: int | None = None  # from a lockfile, for this workspace's own range
    importers: int = 0  # files that import it, config files included


@dataclass(frozen=True)
class Workspace:
    path: str = ROOT  # from the repository's top
    dependencies: Sequence[Dependency] = ()
    paths: Sequence[str] = ()  # its files and folders down to LISTED_DEPTH, from its own top
    suffixes: Mapping[str, int] = field(default_factory=dict)  # such as ".vue"; "a.module.scss" counts for both of its
    manifest_keys: frozenset[str] = frozenset()  # package.json's top-level keys, which may hold a tool's settings
    has_commands: bool = False  # a `bin`, or a Python project's scripts
    has_server_routes: bool = False  # files that a meta-framework serves as an API
    is_static_site: bool = False  # its worker's config names files to hand out, and no code


@dataclass(frozen=True)
class Survey:
    workspaces: Sequence[Workspace] = ()
    warnings: Sequence[str] = ()  # each names its file
