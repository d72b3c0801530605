"""``show``, ``spend`` and ``diff``. They work while the supervisor is down."""

import sys

import click

from supervisor.cli.completing import cards_in
from supervisor.cli.frame import Command, load, result, wants_json


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in())
async def show(card: str) -> None:
    """Show one card: its branch, runs, checks and report.

    \b
      meerkat show SHOP-0001
      meerkat show shop-0001 --json
    """
    from loopstate.store import open_store
    from supervisor.cli.rendering import render_card
    from supervisor.operations import views
    from supervisor.operations.connection import connect

    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        async with connect(config) as board:
            seen = await views.show(config, store, board, card)
    result(seen, lambda: render_card(seen))


@click.command(cls=Command)
@click.option("--days", type=click.IntRange(1, 3660), default=7, show_default=True, help="How far back to look.")
def spend(days: int) -> None:
    """Add up tokens and dollars by day, kind, project and card.

    \b
      meerkat spend
      meerkat spend --days 30 --json
    """
    import time

    from loopstate.store import open_store
    from supervisor.cli.rendering import render_spend
    from supervisor.operations.spend import by_day

    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        seen = by_day(config, store, time.time(), days)
    result({"days": seen}, lambda: render_spend(seen))


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in())
@click.option("--stat", is_flag=True, help="Only the files, and how much each changed.")
async def diff(card: str, stat: bool) -> None:
    """Show what a card has committed.

    \b
      meerkat diff SHOP-0001 --stat
      meerkat diff SHOP-0001 | git apply
    """
    from loopstate.store import open_store
    from supervisor.cli.rendering import render_patch, render_stat
    from supervisor.operations import views

    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        patch = await views.diff(config, store, card, stat=stat)
    if wants_json() or sys.stdout.isatty():
        result({"diff": patch}, lambda: render_stat(patch) if stat else render_patch(patch))
    else:
        sys.stdout.write(patch)  # exact, for `git apply`
