"""Which config root a TaskPanel installation uses."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from loopstate.legacy.places import AGENT_DIRS, legacy_env_file
from supervisor.foundation import envfile
from supervisor.foundation.config import kind_file
from supervisor.foundation.userfile import read_users_file
from supervisor.foundation.vocabulary import DEFAULT_ROOT_NAME, PREFIX
from units.commands import Host
from units.taskpanel import OldUnit
from units.taskpanel.program import holds_program, roots_in_shim


def root_of(units: Sequence[OldUnit]) -> Path | None:
    """A unit can outlive the checkout that it names."""
    return next((unit.config_root for unit in units if unit.config_root and unit.config_root.is_dir()), None)


def program_root(host: Host, cwd: Path | None) -> Path | None:
    return next(filter(holds_program, _program_places(host, cwd)), None)


def _program_places(host: Host, cwd: Path | None) -> Iterator[Path]:
    """In the order in which TaskPanel's own setup looks, and then where its earliest settings point."""
    yield host.home / DEFAULT_ROOT_NAME
    for key in ("ROOT", "REPO"):
        if named := host.environ.get(PREFIX + key, "").strip():
            yield Path(named).absolute()
    for folder in AGENT_DIRS.values():
        shim = host.home / folder / "bin" / "taskctl"
        if os.access(shim, os.R_OK) and shim.is_file():
            yield from roots_in_shim(os.fsdecode(shim.read_bytes()))
    if cwd:
        yield cwd
    for kind in AGENT_DIRS:
        if os.path.isabs(repo := setting(legacy_env_file(host.home, kind), "REPO")):
            yield Path(repo)


def belongs_elsewhere(host: Host, units: Sequence[OldUnit], root: Path) -> bool:
    """Whether these units, or with none the state in the agents' folders, are evidently another root's."""
    if any(unit.config_root and is_same(unit.config_root, root) for unit in units):
        return False
    default = host.home / DEFAULT_ROOT_NAME
    owner = root_of(units) or program_root(host, None) or (default if _has_settings(default) else root)
    # A program without settings of its own was run with a config root that was named, as ours is now.
    return not is_same(owner, root) and (_has_settings(owner) or not _has_settings(root))


def _has_settings(root: Path) -> bool:
    return any(map(os.path.exists, (root / "projects.json", *(kind_file(root, kind) for kind in AGENT_DIRS))))


def is_same(one: Path, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def setting(file: Path, key: str) -> str:
    entries = envfile.parse((read_users_file(file) or "") if os.path.exists(file) else "").entries
    return {entry.key: entry.value for entry in entries}.get(PREFIX + key, "").strip()
