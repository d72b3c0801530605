"""``status``. It works while the supervisor is down.

A running supervisor answers over a socket, and that path must stay quick. So the slow imports, which only the other
paths need, are inside the functions.
"""

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from supervisor.cli.base import Command, given_flags, load, remark, result, run_async, wants_json
from supervisor.cli.hosting.status_socket import ask_status, ask_status_as_text
from supervisor.cli.output.cards import render_status
from supervisor.foundation.errors import EXIT_OK, UsageError
from supervisor.foundation.vocabulary import Json

if TYPE_CHECKING:
    from supervisor.foundation.config import Config

FIRST_CARDS = 50  # how many cards of each status are listed without --all


def _projects(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
    from supervisor.cli.completion import known_projects

    return known_projects(context, parameter, typed)


@click.command(cls=Command)
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option("--project", metavar="NAME", shell_complete=_projects, help="List only this project's cards.")
@click.option("--all", "everything", is_flag=True, help="List every card, done and cancelled ones too.")
@click.option("-w", "--watch", is_flag=True, help="Keep the list up to date. In a pipe, print each new version.")
def status(words: tuple[str, ...], project: str | None, everything: bool, watch: bool) -> int:
    """List the cards, and what each one waits for.

    With words, find the cards that have them all in their title, body or summary, closed ones too.

    \b
      meerkat status
      meerkat status csv export --project shop
      meerkat status --watch
      meerkat status --all --json
    """
    query = {"limit": None if everything or wants_json() else FIRST_CARDS, "words": words, "project": project}
    everything = everything or bool(words)
    if watch and wants_json():
        raise UsageError("--json prints one document, so it cannot be used with --watch.")
    if watch:
        return int(run_async(_watch, query=query, everything=everything))
    may_ask, is_piped_json = given_flags().keys() <= {"json"}, wants_json() and not sys.stdout.isatty()
    if may_ask and is_piped_json and (answer := ask_status_as_text(os.environ, **query)):
        click.echo(answer)  # reading a large board's answer and writing it again would take a fifth of the time
        return EXIT_OK
    seen = ask_status(os.environ, **query) if may_ask and not is_piped_json else None
    seen = seen or run_async(_read_status, config=load(writes=False), query=query)
    result(seen, lambda: render_status(seen, everything))
    if seen["board"]["error"]:
        remark(f"meerkat: {seen['board']['error']}")
    return EXIT_OK


async def _read_status(config: "Config", query: Json) -> Json:
    from loopstate.store import open_store
    from supervisor.operations import overview

    with open_store(config.state, create=False) as store:
        return await overview.status(config, store, **query)


async def _watch(query: Json, everything: bool) -> int:
    from supervisor.cli.commands.views.status_watch import watch

    first = await _read_status(load(writes=False), query)
    # Only the first read may start the board. Otherwise nobody could stop a board that is being watched.
    return await watch(
        first, lambda: _read_status(load(writes=False, warn=False).without_autostart(), query), everything
    )
