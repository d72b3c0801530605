"""``status``. It works while the supervisor is down.

A running supervisor answers over a socket, and that path must stay quick. So the slow imports, which only the other
paths need, are inside the functions.
"""

import os
from typing import TYPE_CHECKING

import click

from supervisor.cli.base import Command, given_flags, load, remark, result, run_async, wants_json, without_autostart
from supervisor.cli.hosting.status_socket import ask_status
from supervisor.cli.output.cards import render_status
from supervisor.foundation.errors import EXIT_OK, UsageError
from supervisor.foundation.vocabulary import Json

if TYPE_CHECKING:
    from supervisor.foundation.config import Config

FIRST_CARDS = 50  # how many cards of each status are listed without --all


@click.command(cls=Command)
@click.option("--all", "everything", is_flag=True, help="List every card, done and cancelled ones too.")
@click.option("-w", "--watch", is_flag=True, help="Keep the list up to date. In a pipe, print each new version.")
def status(everything: bool, watch: bool) -> int:
    """List the cards, and what each one waits for.

    \b
      meerkat status
      meerkat status --watch
      meerkat status --all --json
    """
    limit = None if everything or wants_json() else FIRST_CARDS
    if watch and wants_json():
        raise UsageError("--json prints one document, so it cannot be used with --watch.")
    if watch:
        return int(run_async(_watch, limit=limit, everything=everything))
    seen = ask_status(os.environ, limit) if given_flags().keys() <= {"json"} else None
    seen = seen or run_async(_read_status, config=load(writes=False), limit=limit)
    result(seen, lambda: render_status(seen, everything))
    if seen["board"]["error"]:
        remark(f"meerkat: {seen['board']['error']}")
    return EXIT_OK


async def _read_status(config: "Config", limit: int | None) -> Json:
    from loopstate.store import open_store
    from supervisor.operations import overview

    with open_store(config.state, create=False) as store:
        return await overview.status(config, store, limit=limit)


async def _watch(limit: int | None, everything: bool) -> int:
    from supervisor.cli.commands.views.status_watch import watch

    first = await _read_status(load(writes=False), limit)
    # Only the first read may start the board. Otherwise nobody could stop a board that is being watched.
    return await watch(
        first, lambda: _read_status(without_autostart(load(writes=False, warn=False)), limit), everything
    )
