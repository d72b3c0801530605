"""Which scheduler keeps the service alive."""

import sys

from units.commands import Host
from units.cron import Cron, daemon_is_running
from units.detached import Detached
from units.launchd import Launchd
from units.service import SCHEDULERS, Manager, ServiceError
from units.systemd import Systemd


def manager_for(name: str, host: Host) -> Manager:
    managers: tuple[Manager, ...] = (Systemd(host), Launchd(host), Cron(host), Detached())
    for manager in managers:
        if manager.name == name:
            return manager
    raise ServiceError(f"There is no scheduler {name!r}. Choose one of {', '.join(SCHEDULERS)}.")


def choose(host: Host) -> Manager:
    if sys.platform == "darwin":
        return Launchd(host)
    if not (systemd := Systemd(host)).unavailable():
        return systemd
    if not (cron := Cron(host)).unavailable() and daemon_is_running():
        return cron
    return Detached()
