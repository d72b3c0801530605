"""``pause`` and ``resume``."""

import time

import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result
from supervisor.cli.completion import kind_option, known_projects
from supervisor.operations import pausing

_kind_option = kind_option("Apply only to this agent.")
_project_option = click.option(
    "--project", metavar="NAME", shell_complete=known_projects, help="Apply only to this project."
)


@click.command(cls=Command)
@_kind_option
@_project_option
def pause(kind: str | None, project: str | None) -> None:
    """Start no more cards or agents. Runs that have already started continue to their end.

    \b
      meerkat pause
      meerkat pause --project shop
    """
    config = load()
    with open_store(config.state) as store:
        hold = pausing.pause(config, store, kind, project)
    result({"paused": hold.scope}, hold.reason)


@click.command(cls=Command)
@_kind_option
@_project_option
def resume(kind: str | None, project: str | None) -> None:
    """End a pause. With no option, every pause ends.

    \b
      meerkat resume
      meerkat resume --kind codex
    """
    config = load()
    with open_store(config.state) as store:
        lifted, left = pausing.resume(config, store, kind, project), store.holds.all()
    result({"resumed": [hold.scope for hold in lifted]}, "Resumed." if lifted else "That was not paused.")
    for hold in left:
        if hold.is_in_force(time.time()):
            remark(hold.reason)
