"""``show``."""

import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result
from supervisor.cli.completion import cards_in
from supervisor.cli.output.cards import render_card, render_prompts
from supervisor.operations import views
from supervisor.operations.connection import connect
from supervisor.operations.sent_prompts import sent_prompts


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in())
@click.option("--prompt", is_flag=True, help="Print what its agent and its reviewers were sent, turn by turn.")
async def show(card: str, prompt: bool) -> None:
    """Show one card: its branch, runs, checks and report.

    \b
      meerkat show SHOP-0001
      meerkat show shop-0001 --json
      meerkat show SHOP-0001 --prompt
    """
    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        if prompt:
            sent = await sent_prompts(config, store, card)
            result(sent, lambda: render_prompts(sent["prompts"]))
            if sent["note"]:
                remark(sent["note"])
            return
        async with connect(config) as board:
            seen = await views.show(config, store, board, card)
    result(seen, lambda: render_card(seen))
