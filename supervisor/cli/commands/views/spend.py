"""``spend``."""

import time

import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, result
from supervisor.cli.output.cards import render_spend
from supervisor.operations.spend import by_day


@click.command(cls=Command)
@click.option("--days", type=click.IntRange(1, 3660), default=7, show_default=True, help="How many days to include.")
def spend(days: int) -> None:
    """Add up tokens and dollars by day, agent, project and card.

    \b
      meerkat spend
      meerkat spend --days 30 --json
    """
    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        seen = by_day(config, store, time.time(), days)
    result({"days": seen}, lambda: render_spend(seen))
