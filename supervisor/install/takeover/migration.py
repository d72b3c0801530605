"""The one-time migration.

The old state is only ever read and renamed. Every step may be repeated, so a run that was killed is simply run again,
and one that fails undoes whatever it or an earlier run did.
"""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.errors import StateError
from loopstate.legacy.places import holds_node_state
from loopstate.legacy.readers import queued_cards
from loopstate.timestamps import to_iso
from supervisor.foundation.errors import MeerkatError
from supervisor.install.takeover import records
from supervisor.install.takeover.conflicts import check_places, require_free, wait_for_quiet
from supervisor.install.takeover.disk import alone, move
from supervisor.install.takeover.journal import UNFINISHED_REVERT, Stage
from supervisor.install.takeover.plan import Journal, Takeover, load_journal, not_merged
from supervisor.install.takeover.staging import SWITCHED_OFF, build_staging, discard_staging, placed_remarks
from units.commands import Host
from units.service import ServiceError
from units.taskpanel import OldUnit, restore_old_units, stop_old_units

_FAILURES = (MeerkatError, StateError, ServiceError, OSError)


async def migrate(takeover: Takeover, host: Host, *, validate: Callable[[], object], wait: float = 20) -> list[str]:
    """Return what was done. ``validate`` raises if the settings, once in place, are of no use to us."""
    with alone(host.home):
        journal = load_journal(takeover.config_root)
        try:
            if journal is None or journal.stage == Stage.REVERTED:
                journal = _plan(takeover)
            elif journal.stage == Stage.REVERTING:
                raise MeerkatError(UNFINISHED_REVERT)
            journal = replace(journal, takeover=journal.takeover.with_units(takeover.units))
            if journal.stage == Stage.MIGRATED:
                journal.save()
                stop_old_units(host, takeover.units)
                return [*_stopped(takeover.units), *map(not_merged, takeover.later_state)]
            if placed_remarks(journal) is not None:
                # Only the last entry is missing. The state may have been used since, so it is never undone.
                journal.save()
                stop_old_units(host, journal.takeover.units)
                return _finish(journal)
        except _FAILURES as error:
            raise MeerkatError(_explain(error, takeover)) from error
        try:
            await _carry_out(journal, host, validate, wait)
            return _finish(journal)
        except BaseException as error:
            outcome = _undo(journal, host)
            if isinstance(error, _FAILURES):
                raise MeerkatError("\n".join([_explain(error, takeover), *outcome])) from error
            raise


def _plan(takeover: Takeover) -> Journal:
    """What can be refused beforehand is, so that the old loop is not disturbed for nothing."""
    check_places(takeover)
    if takeover.source:
        queued_cards(takeover.source)
    stamp = to_iso(time.time()).replace(":", "-").replace(".", "-")
    try:
        return Journal(takeover, stamp, records.save_originals(takeover))
    except OSError:
        records.tidy(takeover)
        raise


async def _carry_out(journal: Journal, host: Host, validate: Callable[[], object], wait: float) -> None:
    takeover, source, backup = journal.takeover, journal.source, journal.backup
    # Both come before the units go, since those may be all that leads a second run to this root.
    journal.save()
    records.point_to_root(takeover)
    stop_old_units(host, takeover.units)
    old = backup if backup and backup.exists() else source
    await wait_for_quiet([folder for folder in {old, source} if folder], wait)
    records.write_settings(takeover)
    try:
        validate()
    except MeerkatError as error:
        # The error may name a copy, which is deleted again. The user must then correct its original.
        origins = [f"{file} was a copy of {origin}." for file, origin in takeover.copies.items()]
        raise MeerkatError("\n".join([error.message, *origins]), remedy=error.remedy) from error
    if takeover.keeps_target:
        return
    await build_staging(journal, old)
    if source and backup and old == source:
        await wait_for_quiet([source], 0)
        move(source, backup)
    if journal.target.exists():
        require_free(journal.target, old)
        move(journal.target, _displaced(journal))
    move(journal.staging, journal.target)


def _finish(journal: Journal) -> list[str]:
    replace(journal, stage=Stage.MIGRATED).save()
    with suppress(OSError):
        _displaced(journal).rmdir()
    takeover = journal.takeover
    lines = [f"Took over the TaskPanel installation in {takeover.config_root}.", *_stopped(takeover.units)]
    lines += [f"Copied {origin} to {file}." for file, origin in takeover.copies.items()]
    if takeover.source:
        lines.append(f"The state is now in {takeover.target}. The old state is kept as {journal.backup}.")
        if holds_node_state(takeover.source):
            lines.append(not_merged(takeover.source))
    if _displaced(journal).exists():
        lines.append(f"What was in {takeover.target} held no cards, and is now {_displaced(journal)}.")
    lines += placed_remarks(journal) or []
    return [*lines, SWITCHED_OFF.reason] if takeover.is_switched_off else lines


def _undo(journal: Journal, host: Host) -> list[str]:
    """It renames and deletes before it writes anything, since the disk may be full."""
    units, source, backup = journal.takeover.units, journal.source, journal.backup
    try:
        if placed_remarks(journal) is not None:
            journal.target.rename(journal.staging)
        discard_staging(journal)
        if _displaced(journal).exists() and not journal.target.exists():
            move(_displaced(journal), journal.target)
        if source and backup and backup.exists():
            backup.rename(source)
        records.delete_copies(journal.takeover)
        if complaints := restore_old_units(host, units):
            # The journal is the only record of these units, so it stays.
            return [*complaints, "No data was changed. To try restarting them again, run: ./install.sh --revert"]
        records.forget(journal)
    except OSError as error:
        return [f"Undoing the migration failed too ({error}). Run it again, or go back with: ./install.sh --revert"]
    return [f"No data was changed{', and the old units are loaded again' if units else ''}."]


def _displaced(journal: Journal) -> Path:
    return journal.beside(journal.target, "replaced")


def _stopped(units: Sequence[OldUnit]) -> list[str]:
    return [f"Stopped {unit}." for unit in units]


def _explain(error: BaseException, takeover: Takeover) -> str:
    if not isinstance(error, OSError):
        return str(error)
    place = f" ({os.fsdecode(error.filename)})" if error.filename else ""
    return f"Cannot migrate to {takeover.target}: {error.strerror or error}{place}. Put that right, then try again."
