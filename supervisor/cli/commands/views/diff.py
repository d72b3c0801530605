"""``diff``."""

import sys

import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result, wants_json
from supervisor.cli.completion import cards_in
from supervisor.cli.output.cards import render_patch, render_stat
from supervisor.operations import views


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in())
@click.option("--stat", is_flag=True, help="List only the files, and how much each one changed.")
@click.option("--last-round", is_flag=True, help="Show only what has changed since the delivery before.")
async def diff(card: str, stat: bool, last_round: bool) -> None:
    """Show what a card has committed.

    \b
      meerkat diff SHOP-0001 --stat
      meerkat diff SHOP-0001 --last-round
      meerkat diff SHOP-0001 | git apply
    """
    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        patch = await views.diff(config, store, card, stat=stat, last_round=last_round)
    if last_round and not patch:
        remark("The last round changed nothing in the card's own files.")
    if wants_json() or sys.stdout.isatty():
        result({"diff": patch}, lambda: render_stat(patch) if stat else render_patch(patch))
    else:
        sys.stdout.write(patch)  # unchanged, so that `git apply` accepts it
