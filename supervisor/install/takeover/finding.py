"""Finding a TaskPanel installation, and planning its takeover. Nothing here writes."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loopstate.legacy.holders import live_holders
from loopstate.legacy.places import (
    AGENT_DIRS,
    QUEUE,
    holds_node_state,
    legacy_directories,
    legacy_directory,
    legacy_env_file,
)
from loopstate.legacy.readers import last_phase
from supervisor.foundation.config import kind_file
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.installation import read_installation
from supervisor.foundation.vocabulary import DEFAULT_ROOT_NAME, PREFIX
from supervisor.install.takeover.conflicts import in_use
from supervisor.install.takeover.disk import have_same_content
from supervisor.install.takeover.journal import UNFINISHED_REVERT, Stage
from supervisor.install.takeover.plan import Journal, Takeover, load_journal
from supervisor.install.takeover.roots import belongs_elsewhere, is_same, program_root, root_of, setting
from units.commands import Host
from units.service import ServiceError
from units.taskpanel import OldUnit, loaded_old_units, rendered_old_units
from units.taskpanel.program import holds_program


def find_takeover(
    host: Host, *, root: Path, root_is_named: bool, state_dir: Path | None, actor_kind: str | None, cwd: Path
) -> Takeover | None:
    """``root`` is the one that we would use otherwise. ``state_dir`` and ``actor_kind`` are what the user named."""
    try:
        loaded, rendered = loaded_old_units(host), rendered_old_units(host)
    except ServiceError as error:
        raise MeerkatError(f"Cannot tell whether TaskPanel's loop is loaded. {error}") from error
    default = host.home / DEFAULT_ROOT_NAME
    if root_is_named:
        owns_agent_dirs = not belongs_elsewhere(host, loaded or rendered, root)
        loaded, rendered = (
            [unit for unit in units if not belongs_elsewhere(host, [unit], root)] for units in (loaded, rendered)
        )
    else:
        owns_agent_dirs = True
        root = Path(read_installation(default).config_root or root)
        if not _journal_in_force(root):
            root = root_of(loaded) or root_of(rendered) or program_root(host, cwd) or root
    legacy = legacy_directories(host.home) if owns_agent_dirs else []
    if journal := _journal_in_force(root):
        return _what_is_left(journal, loaded, legacy)

    units = loaded or rendered
    copies = _settings_to_copy(host.home, root) if owns_agent_dirs else {}
    kind = actor_kind or _primary_kind(host.home, root, copies, loaded, legacy, rendered)
    own = _own_state_dirs(host.home, units)
    target = _named_state_dir(host, root, state_dir, _settings_of(root, kind, copies)) or [*own, root / "loop"][0]
    source = _only_source([target, *own, *legacy], root / "loop")
    if not (source or units or copies):
        return None
    keeps_target = source is None and in_use(target) is not None
    is_running = bool(loaded or (source and live_holders(source)))
    was_cut_off = not rendered and source is not None and last_phase(source) == "running"
    return Takeover(
        config_root=root,
        primary_kind=kind,
        target=target,
        source=source,
        shared_file=_shared_file(host, root, units) if owns_agent_dirs else None,
        default_root=None if root_is_named or is_same(root, default) else default,
        copies=copies,
        units=tuple(loaded),
        is_switched_off=not (is_running or was_cut_off or keeps_target),
        keeps_target=keeps_target,
    )


def _journal_in_force(root: Path) -> Journal | None:
    journal = load_journal(root)
    return journal if journal and journal.stage != Stage.REVERTED else None


def _what_is_left(journal: Journal, loaded: Sequence[OldUnit], legacy: Sequence[Path]) -> Takeover | None:
    if journal.stage == Stage.REVERTING:
        raise MeerkatError(UNFINISHED_REVERT)
    if journal.stage == Stage.MIGRATING:
        return journal.takeover.with_units(loaded)
    if not loaded:
        return None
    # Where its state stayed at its path, the old loop now writes into our directory.
    shared = [unit.state_dir for unit in loaded if unit.state_dir and _old_queue_has_changed(journal, unit.state_dir)]
    later_state = tuple(dict.fromkeys((*legacy, *shared)))
    return replace(journal.takeover, units=tuple(loaded), only_stops=True, later_state=later_state)


def _old_queue_has_changed(journal: Journal, folder: Path) -> bool:
    queue = folder / QUEUE
    return queue.exists() and not (journal.backup and have_same_content(queue, journal.backup / QUEUE))


def _settings_to_copy(home: Path, root: Path) -> dict[str, str]:
    """Early revisions keep their settings in the agents' folders."""
    pairs = [(kind_file(root, kind), legacy_env_file(home, kind)) for kind in AGENT_DIRS]
    pairs += [
        (root / "projects.json", home / folder / "skills" / skill / "projects.json")
        for folder in AGENT_DIRS.values()
        for skill in ("meerkat", "meerkat-taskpanel")
    ]
    copies: dict[str, str] = {}
    for file, origin in pairs:
        if os.path.isfile(origin) and not os.path.lexists(file):
            copies.setdefault(str(file), str(origin))
    return copies


def _settings_of(root: Path, kind: str, copies: dict[str, str]) -> Path:
    return Path(copies.get(str(kind_file(root, kind)), kind_file(root, kind)))


def _primary_kind(
    home: Path,
    root: Path,
    copies: dict[str, str],
    loaded: Sequence[OldUnit],
    legacy: Sequence[Path],
    rendered: Sequence[OldUnit],
) -> str:
    """What runs says more than what once ran, and that more than what was installed."""
    files = {kind: file for kind in AGENT_DIRS if os.path.exists(file := _settings_of(root, kind, copies))}
    preferred = [re.split(r"[\s,]", setting(file, "AGENT_KIND_ORDER").lower())[0] for file in files.values()]
    clues = [
        *(unit.kind for unit in loaded),
        *(kind for kind in AGENT_DIRS if legacy_directory(home, kind) in legacy),
        *(kind for kind in preferred if kind in files),
        *files,
        *(unit.kind for unit in rendered),
    ]
    return next((clue for clue in clues if clue and clue in AGENT_DIRS), "claude")


def _own_state_dirs(home: Path, units: Sequence[OldUnit]) -> list[Path]:
    """Those that the units name outside the agents' folders, one with state first."""
    usual = [legacy_directory(home, kind) for kind in AGENT_DIRS]
    named = [unit.state_dir for unit in units if unit.state_dir and unit.state_dir.is_dir()]
    own = [folder for folder in named if not any(is_same(folder, each) for each in usual)]
    return sorted(own, key=lambda folder: not holds_node_state(folder))


def _named_state_dir(host: Host, root: Path, flag: Path | None, settings: Path) -> Path | None:
    """These beat whatever we record, so the state has to be there."""
    if flag:
        return flag.absolute()
    if named := host.environ.get(f"{PREFIX}STATE_DIR", "").strip():
        return Path(os.path.expanduser(named)).absolute()
    return root / os.path.expanduser(named) if (named := setting(settings, "STATE_DIR")) else None


def _only_source(places: Sequence[Path], default: Path) -> Path | None:
    """State at the default place counts only if no other has any: a loop with a place of its own never read it."""
    sources: dict[str, Path] = {}
    for place in filter(holds_node_state, places):
        sources.setdefault(os.path.realpath(place), place)
    if len(sources) > 1:
        raise MeerkatError(
            f"TaskPanel's loop has state in several directories: {', '.join(map(str, sources.values()))}. "
            "They are never merged. Move away all but the one to go on from, then try again."
        )
    return next(iter(sources.values()), default if holds_node_state(default) else None)


def _shared_file(host: Host, root: Path, units: Sequence[OldUnit]) -> Path | None:
    """TaskPanel keeps it with its program, even where the config root is elsewhere."""
    named = host.environ.get(f"{PREFIX}ENV_FILE", "").strip()
    programs = [unit.program_root for unit in units] or [root if holds_program(root) else program_root(host, None)]
    files = [
        Path(named).absolute() if named else None,
        *(unit.shared_file for unit in units),
        *(program / ".env" for program in programs if program),
    ]
    file = next((file for file in files if file and os.path.exists(file)), None)
    return None if file is None or is_same(file, root / ".env") else file
