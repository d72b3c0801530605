"""The units of TaskPanel's Node loop: finding, stopping and restoring them. The board's own unit is none of them."""

from collections.abc import Sequence

from units.commands import Host
from units.service import ServiceError
from units.taskpanel import cron, launchd, systemd
from units.taskpanel.unit import OldUnit

__all__ = ["OldUnit", "loaded_old_units", "rendered_old_units", "restore_old_units", "stop_old_units"]

_SCHEDULERS = {"systemd": systemd, "launchd": launchd, "cron": cron}


def loaded_old_units(host: Host) -> list[OldUnit]:
    """Those that run now, or will without anyone's help."""
    return [unit for scheduler in _SCHEDULERS.values() for unit in scheduler.loaded(host)]


def rendered_old_units(host: Host) -> list[OldUnit]:
    """The old installer writes units for every scheduler. They show its paths, and not what is loaded."""
    return [unit for scheduler in _SCHEDULERS.values() for unit in scheduler.rendered(host)]


def stop_old_units(host: Host, units: Sequence[OldUnit]) -> None:
    """Return once they are gone, for later logins too. One that is already stopped is no error."""
    for name, scheduler in _SCHEDULERS.items():
        if chosen := [unit for unit in units if unit.scheduler == name]:
            scheduler.stop(host, chosen)


def restore_old_units(host: Host, units: Sequence[OldUnit]) -> list[str]:
    """Load each as it was found, and return a complaint for each that would not load."""
    complaints = []
    for unit in units:
        try:
            _SCHEDULERS[unit.scheduler].restore(host, unit)
        except (ServiceError, OSError) as error:
            complaints.append(f"Could not restart {unit}: {error}")
    return complaints
