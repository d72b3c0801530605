"""``run``."""

import os

import click

from supervisor.agents.prices import read_prices
from supervisor.cli.base import Command, flags, load
from supervisor.cli.hosting.log_setup import rotate_service_log, start_logging
from supervisor.cli.hosting.wiring import hooks_for
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.loader import find_places
from supervisor.install.description import service_log
from supervisor.loop.daemon import supervise


@click.command(cls=Command)
@click.option("--until-idle", is_flag=True, help="Exit when nothing runs and nothing can start now.")
@click.option("--under", metavar="SCHEDULER", hidden=True)  # given by the unit
async def run(until_idle: bool, under: str | None) -> None:
    """Run the supervisor. Ctrl-C ends its runs so that they can resume; SIGTERM leaves them going.

    \b
      meerkat run
      meerkat run --until-idle
    """
    # Taken out, or whatever we start could speak to systemd in our name.
    systemd = {name: os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")}
    if under:
        rotate_service_log(service_log(find_places(flags(), os.environ).root))
    config = load()
    start_logging(config, to_terminal=not under)
    read_prices(config.prices_file)  # a bad table is an error now, and not a wrong bill in the morning

    try:
        await supervise(config, hooks_for(config, under, systemd), until_idle=until_idle)
    except MeerkatError as error:
        # cron starts us every minute, and an install may start us in the same one.
        if not (under == "cron" and error.code == "ALREADY_RUNNING"):
            raise
