"""The old units under ``systemd --user``."""

import os
from collections.abc import Sequence
from pathlib import Path

from units.commands import Host
from units.systemd import DOWN
from units.taskpanel.commands import require
from units.taskpanel.files import read_text, rendered_files, split_words
from units.taskpanel.program import DAEMONS, TIMERS
from units.taskpanel.unit import OldUnit

# The service behind a timer is left to finish: a tick that is cut short may have claimed a card and not yet queued it.
_NAMES = [
    f"{prefix}-{ending}.{suffix}"
    for prefix in ("meerkat-taskpanel", "taskpanel")
    for endings, suffix in ((DAEMONS, "service"), (TIMERS, "timer"))
    for ending in endings
]
_SERVICES = [name.replace(".timer", ".service") for name in _NAMES]


def loaded(host: Host) -> list[OldUnit]:
    if not host.has("systemctl"):
        return []
    # Without a user manager this fails, and prints no unit.
    shown = host.run("systemctl", "--user", "show", "--property=Id,ActiveState,UnitFileState,FragmentPath", *_NAMES)
    units = []
    for paragraph in os.fsdecode(shown.stdout).split("\n\n"):
        facts = dict(line.partition("=")[::2] for line in paragraph.split("\n"))
        is_enabled = facts.get("UnitFileState", "").startswith("enabled")
        is_active = facts.get("ActiveState", "inactive") not in DOWN
        if facts.get("Id") in _NAMES and (is_enabled or is_active):
            file = Path(facts.get("FragmentPath") or _user_folder(host) / facts["Id"]).with_suffix(".service")
            units.append(
                OldUnit("systemd", facts["Id"], _words(host, file), is_enabled=is_enabled, is_active=is_active)
            )
    return units


def rendered(host: Host) -> list[OldUnit]:
    files = [*sorted(_user_folder(host).glob("*.service")), *rendered_files(host, "systemd", "*.service")]
    return [OldUnit("systemd", file.name, _words(host, file)) for file in files if file.name in _SERVICES]


def stop(host: Host, units: Sequence[OldUnit]) -> None:
    names = {unit.name for unit in units}
    # Timers go first, so that no tick claims cards for a pool that is leaving.
    for unit in sorted(loaded(host), key=lambda unit: not unit.name.endswith(".timer")):
        if unit.name in names:
            # Two steps, since `disable --now` stops nothing once the unit's file has been deleted.
            if unit.is_enabled:
                require(host, "systemctl", "--user", "disable", unit.name)
            require(host, "systemctl", "--user", "stop", unit.name)


def restore(host: Host, unit: OldUnit) -> None:
    if unit.is_enabled:
        require(host, "systemctl", "--user", "enable", unit.name)
    if unit.is_active:
        require(host, "systemctl", "--user", "start", unit.name)


def _user_folder(host: Host) -> Path:
    named = host.environ.get("XDG_CONFIG_HOME", "")
    return (Path(named) if os.path.isabs(named) else host.home / ".config") / "systemd" / "user"


def _words(host: Host, file: Path) -> tuple[str, ...]:
    words = []
    for line in read_text(file).replace("\\\n", " ").split("\n"):
        key, _, value = line.partition("=")
        if key.strip() in ("Environment", "ExecStart"):
            words += split_words(value.replace("$$", "$") if key.strip() == "ExecStart" else value)
    return tuple("%".join(part.replace("%h", str(host.home)) for part in word.split("%%")) for word in words)
