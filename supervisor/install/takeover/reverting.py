"""The way back to TaskPanel's loop. It deletes none of our data, and may be repeated after a kill."""

from dataclasses import replace
from pathlib import Path

from loopstate.errors import StateError
from loopstate.legacy.holders import live_holders
from loopstate.paths import StateDir
from loopstate.store import open_store
from supervisor.foundation.errors import MeerkatError
from supervisor.install.takeover import records
from supervisor.install.takeover.conflicts import wait_for_quiet
from supervisor.install.takeover.disk import alone, move
from supervisor.install.takeover.journal import Stage
from supervisor.install.takeover.plan import Journal, load_journal
from supervisor.install.takeover.roots import is_same
from supervisor.install.takeover.staging import discard_staging
from units.commands import Host
from units.service import ServiceError
from units.taskpanel import loaded_old_units, restore_old_units, stop_old_units

# A review and a landing are jobs of their own, and count for the card that they are about.
_RUNS = """SELECT coalesce(jobs.identifier, subject, job_id) AS card, count(*) AS runs, outcome, max(started_at)
           FROM runs LEFT JOIN jobs ON jobs.id = coalesce(subject, job_id)
           WHERE runs.lane != 'trial' GROUP BY card ORDER BY card"""


def describe_revert(root: Path) -> list[str]:
    journal = _revertible(root)
    lines = [f"Put Meerkat's state aside as {journal.beside(journal.target, 'reverted')}."]
    if journal.source:
        lines.append(f"Bring {journal.source} back from {journal.backup}.")
    lines.append(f"Restore the env files and projects.json in {root} as they were before the migration.")
    return [*lines, *(f"Restart {unit}." for unit in journal.takeover.units)]


async def make_way(root: Path, host: Host, wait: float = 20) -> None:
    """Called while our service still runs, so that a refusal leaves everything as it was."""
    journal = _revertible(root)
    if journal.stage == Stage.MIGRATED and journal.source and not is_same(journal.source, journal.target):
        returned = [unit for unit in loaded_old_units(host) if any(map(unit.is_like, journal.takeover.units))]
        stop_old_units(host, returned)
        try:
            await wait_for_quiet([journal.source], wait)
        except MeerkatError:
            restore_old_units(host, returned)
            raise


def revert(root: Path, host: Host) -> list[str]:
    """Our own service and runs must have ended."""
    with alone(host.home):
        journal = _revertible(root)
        lines, complaints = [], []
        try:
            if journal.stage != Stage.REVERTED:
                _require_quiet(journal, host)
                replace(journal, stage=Stage.REVERTING).save()
                lines = [*_restore_state(journal), *records.restore_settings(journal)]
                complaints = restore_old_units(host, journal.takeover.units)
                # A second failure ends the revert, or a unit whose file is gone would block every command for good.
                if complaints and journal.stage != Stage.REVERTING:
                    raise ServiceError("\n".join(["The old state and settings are back.", *complaints]))
                lines += [f"Restarted {unit}." for unit in journal.takeover.units if not complaints]
                replace(journal, stage=Stage.REVERTED).save()
            records.forget(journal)
        except (OSError, ServiceError) as error:
            raise MeerkatError(
                f"The revert is not complete. {error}\nPut that right, then run ./install.sh --revert again."
            ) from error
        lines += _what_we_ran(journal.beside(journal.target, "reverted"))
        if complaints:
            raise MeerkatError("\n".join([*lines, *complaints, "The rest is reverted. Run TaskPanel's installer."]))
        return lines


def _revertible(root: Path) -> Journal:
    journal = load_journal(root)
    if journal is None:
        raise MeerkatError(f"There is nothing to revert: {root} was not taken over from TaskPanel.")
    if journal.stage == Stage.MIGRATED and journal.backup and not journal.backup.is_dir():
        raise MeerkatError(f"Cannot revert: the old state, {journal.backup}, is gone. Put it back, then try again.")
    return journal


def _require_quiet(journal: Journal, host: Host) -> None:
    if not (journal.source and journal.backup and journal.backup.exists()):
        return
    # If the old units came back, their pool works in a directory that is about to be renamed. Cron has no pool.
    stop_old_units(host, [unit for unit in journal.takeover.units if unit.scheduler != "cron"])
    if holders := {*live_holders(journal.source), *live_holders(journal.target)}:
        raise MeerkatError(f"Cannot revert while {'; '.join(map(str, holders))} is at work. End it, then try again.")


def _restore_state(journal: Journal) -> list[str]:
    lines = []
    discard_staging(journal)
    if StateDir(journal.target).database.exists():
        lines.append(f"Meerkat's state is kept as {move(journal.target, journal.beside(journal.target, 'reverted'))}.")
    if (source := journal.source) and journal.backup and journal.backup.exists():
        if source.exists():
            aside = move(source, journal.beside(source, "replaced"))
            lines.append(f"What was written to {source} after the migration is kept as {aside}.")
        move(journal.backup, source)
        lines.append(f"TaskPanel's state is back in {source}.")
    return lines


def _what_we_ran(folder: Path) -> list[str]:
    try:
        with open_store(StateDir(folder), create=False) as store:
            rows = store.db.execute(_RUNS).fetchall()
    except StateError as error:
        return [f"Cannot list what Meerkat ran. {error}"]
    if not rows:
        return ["Meerkat ran no card in between."]
    lines = [f"Meerkat ran {row['card']} (runs: {row['runs']}, the last: {row['outcome']})." for row in rows]
    return [*lines, "TaskPanel's queue knows nothing of those runs. Their branches and the board are as we left them."]
