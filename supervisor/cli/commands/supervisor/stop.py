"""``stop``."""

import click

from supervisor.cli.base import Command, load, result
from supervisor.foundation.text import count
from supervisor.install import service
from supervisor.install.description import read_deployment


@click.command(cls=Command)
async def stop() -> None:
    """Stop the supervisor and its runs.

    The next supervisor resumes the runs. An installed service stays stopped until you start it again.

    \b
      meerkat stop
    """
    config = load(only_places=True)
    was_running, runs = await service.stop(config)
    words = "The supervisor has stopped." if was_running else "No supervisor was running."
    if runs:
        words += f" Ended {count(runs, 'run')}, which the next supervisor resumes."
    if read_deployment(config.root):
        words += " Start it again with: meerkat service start"
    result({"was_running": was_running, "runs_stopped": runs}, words)
