"""Building our state directory beside its place, so that one rename puts all of it there."""

import json
import os
import shutil
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from loopstate.files import PRIVATE_FILE, PRIVATE_FOLDER, read_json_object, write_json
from loopstate.holds import EVERYTHING, PAUSED, Hold
from loopstate.legacy.readers import sent_alerts, unreadable_files
from loopstate.paths import StateDir
from loopstate.store import open_store
from supervisor.foundation.errors import MeerkatError
from supervisor.install.takeover.disk import copy_file, have_same_content, sync_folder
from supervisor.install.takeover.importing import Imported, import_cards
from supervisor.install.takeover.plan import Journal

SWITCHED_OFF = Hold(
    EVERYTHING, PAUSED, "TaskPanel's loop was switched off. Start it with: meerkat resume", remedy="meerkat resume"
)

_RECEIPT = "migrated.json"
# These describe processes, and mean nothing once those have ended.
_PASSING = ("*.lock", "supervisor.log*", "supervisor.session.json", "subscribe.state.json", "continue.state.json")
_POOL_KEYS = ("poolPid", "poolPidStart", "phase", "heartbeatAt", "tickStartedAt", "startStartedAt", "lastTickOkAt")


async def build_staging(journal: Journal, old: Path | None) -> None:
    """``old`` is where the Node loop's state lies at this moment."""
    state = StateDir(journal.staging)
    discard_staging(journal)
    state.create()
    imported = Imported()
    if old:
        for name in _durable_files(old):
            (state.path / name).parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            copy_file(old / name, state.path / name, PRIVATE_FILE)
        imported = await import_cards(old, journal.takeover.primary_kind)
        imported.remarks += [
            f"{file.name} is damaged: it was copied, and not imported." for file in unreadable_files(old)
        ]
    with open_store(state) as store, store.change():
        for job in imported.jobs:
            store.jobs.save(job)
        alerts = [(key, *times) for key, times in sent_alerts(state.path).items()]
        store.db.executemany("INSERT INTO alerts (key, first_seen, last_seen) VALUES (?, ?, ?)", alerts)
        if journal.takeover.is_switched_off:
            store.holds.place(SWITCHED_OFF)
    if old:
        # As late as can be, so that it also catches a loop that was started by hand in the meantime.
        _verify(old, state.path)
        _retire_old_pool(state, str(journal.takeover.source))
    state.loop_id()
    write_json(state.path / _RECEIPT, {"version": 1, "stamp": journal.stamp, "remarks": _summary(imported)})
    for folder, _, _ in os.walk(state.path):
        sync_folder(Path(folder))


def discard_staging(journal: Journal) -> None:
    if os.path.lexists(journal.staging):
        shutil.rmtree(journal.staging)


def placed_remarks(journal: Journal) -> list[str] | None:
    """What the import had to say, or None if its directory is not in place yet."""
    receipt = read_json_object(journal.target / _RECEIPT) or {}
    return receipt["remarks"] if receipt.get("stamp") == journal.stamp else None


def _durable_files(old: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise error

    files = (Path(folder, name) for folder, _, names in os.walk(old, onerror=refuse) for name in names)
    durable = (file for file in files if file.is_file() and not any(fnmatch(file.name, each) for each in _PASSING))
    return sorted(file.relative_to(old) for file in durable)


def _verify(old: Path, copy: Path) -> None:
    for name in _durable_files(old):
        if not have_same_content(old / name, copy / name):
            raise MeerkatError(
                f"The copy of {old / name} differs from it. Stop whatever still writes there, then try again."
            )


def _retire_old_pool(state: StateDir, old_id: str) -> None:
    if sessions := read_json_object(state.sessions):
        write_json(state.sessions, {key: value for key, value in sessions.items() if key not in _POOL_KEYS})
    # Before it had a loop.id, the Node loop signed its rows on the board with the path of its state.
    ids = [old_id]
    with suppress(FileNotFoundError, ValueError, TypeError):
        ids = list(dict.fromkeys([*json.loads(state.legacy_loop_ids.read_bytes()), old_id]))
    write_json(state.legacy_loop_ids, ids)


def _summary(imported: Imported) -> list[str]:
    going_on = ", ".join(job.identifier for job in imported.jobs if job.is_active)
    kept = ", ".join(job.identifier for job in imported.jobs if job.worktree and not job.is_active)
    lines = [going_on and f"Claimed cards that go on: {going_on}.", kept and f"Branches kept on record: {kept}."]
    return [*filter(None, lines), *imported.remarks]
