"""The units on disk and the live pool, ours or TaskPanel's. No service manager is asked."""

import os
from pathlib import Path

from loopstate.legacy.places import AGENT_DIRS, SESSIONS, legacy_directory
from loopstate.published import is_live_pool
from loopstate.timestamps import from_iso
from supervisor.foundation.installation import installation_folder, service_name
from supervisor.foundation.vocabulary import Json
from supervisor.probes.detect.places import Places
from supervisor.probes.reader import Reader
from units.cron import script_path
from units.launchd import plist_path
from units.systemd import unit_path
from units.taskpanel.files import rendered_folder

FRESH_SECONDS = 5 * 60


def loop_state(places: Places) -> Json:
    exists = os.path.isdir(places.state)
    return {"installed": exists, "path": str(places.state) if exists else None}


def supervisor_of(kind: str, places: Places, reader: Reader, now: float) -> Json:
    ours = _our_units(places)
    units = [*ours, *_rendered_units(places.agent_dir(kind), reader)]
    folders = [places.state, *([legacy_directory(places.home, kind)] if kind in AGENT_DIRS else [])]
    pools = [_pool(folder, reader, now) for folder in folders]
    pool = min(pools, key=lambda pool: (not pool["running"], pool["poolPid"] is None))
    return {"installed": bool(units), "meerkatInstalled": bool(ours), "units": list(map(str, units)), **pool}


def why_not_running(pid: int | None, is_alive: bool, heartbeat: float | None, now: float) -> str | None:
    if pid is None:
        return "no pool pid"
    if not is_alive:
        return "pool pid is gone"
    return "heartbeat is stale" if heartbeat is None or now - heartbeat > FRESH_SECONDS else None


def _pool(folder: Path, reader: Reader, now: float) -> Json:
    sessions = reader.json(folder / SESSIONS) if os.path.isdir(folder) else {}
    named, started = sessions.get("poolPid"), sessions.get("poolPidStart")
    pid = named if type(named) is int and named > 0 else None
    is_alive = is_live_pool(pid, started)
    reason = why_not_running(pid, is_alive, from_iso(sessions.get("heartbeatAt")), now)
    return {"state": str(folder), "body": str(folder), "running": reason is None, "poolPid": pid, "reason": reason}


def _our_units(places: Places) -> list[Path]:
    if not os.path.isdir(places.root):
        return []
    name = service_name(places.root)
    files = (
        plist_path(places.home, name),
        unit_path(places.home, name),
        script_path(installation_folder(places.root), name),
    )
    return list(filter(os.path.isfile, files))


def _rendered_units(agent_dir: Path, reader: Reader) -> list[Path]:
    folders = (rendered_folder(agent_dir, scheduler) for scheduler in ("launchd", "systemd", "cron"))
    return [file for folder in folders for file in reader.children(folder) if os.path.isfile(file)]
