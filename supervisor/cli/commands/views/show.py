"""``show``."""

import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, result
from supervisor.cli.completion import cards_in
from supervisor.cli.output.cards import render_card
from supervisor.operations import views
from supervisor.operations.connection import connect


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in())
async def show(card: str) -> None:
    """Show one card: its branch, runs, checks and report.

    \b
      meerkat show SHOP-0001
      meerkat show shop-0001 --json
    """
    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        async with connect(config) as board:
            seen = await views.show(config, store, board, card)
    result(seen, lambda: render_card(seen))
