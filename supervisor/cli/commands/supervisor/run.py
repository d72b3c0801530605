"""``run``."""

import os
from functools import partial

import click

from supervisor.agents.prices import read_prices
from supervisor.cli.base import Command, flags, load
from supervisor.cli.hosting.log_setup import rotate_service_log, start_logging
from supervisor.cli.hosting.wiring import more_tasks, summarize
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.loader import find_places
from supervisor.install.description import service_log
from supervisor.loop.daemon import supervise


@click.command(cls=Command)
@click.option("--until-idle", is_flag=True, help="Exit when no card is running and none can start now.")
@click.option("--under", metavar="SCHEDULER", hidden=True)  # passed by the service's unit file
async def run(until_idle: bool, under: str | None) -> None:
    """Run the supervisor.

    Ctrl-C stops the supervisor and its runs, and the next supervisor resumes them. SIGTERM stops only the supervisor,
    and the runs keep going.

    \b
      meerkat run
      meerkat run --until-idle
    """
    # Remove these from the environment, or any child process could notify systemd in the supervisor's name.
    systemd = {name: os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")}
    if under:
        rotate_service_log(service_log(find_places(flags(), os.environ).root))
    config = load()
    start_logging(config, to_terminal=not under)
    read_prices(config.prices_file)  # fail now on a bad price table, rather than report wrong costs later

    try:
        await supervise(
            config, load, more_tasks=partial(more_tasks, under, systemd), summarize=summarize, until_idle=until_idle
        )
    except MeerkatError as error:
        # Under cron this is no error: cron runs the command every minute, and an install may run it in the same minute.
        if not (under == "cron" and error.code == "ALREADY_RUNNING"):
            raise
