"""``schedule list`` and ``remove``."""

import time
from contextlib import suppress

import click

from loopstate.store import open_store
from loopstate.timestamps import from_iso
from supervisor.cli.base import Group, load, result
from supervisor.cli.output.cards import table
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import one_line
from supervisor.operations.schedules import list_schedules, remove_schedule


@click.group(cls=Group)
def schedule() -> None:
    """List and remove the schedules of cards that recur.

    \b
      meerkat add "Update the dependencies" --every 7d
      meerkat schedule list
    """


@schedule.command("list")
def list_() -> None:
    """List the schedules, and when each is next due.

    \b
      meerkat schedule list
    """
    with open_store(load(writes=False).state, create=False) as store:
        found = list_schedules(store)
    rows = [
        (each["id"], each["every"], f"next {local_time(each['next'][0])}", one_line(each["title"], 60))
        for each in found
    ]
    result({"schedules": found}, "\n".join(table(rows)) or 'No card recurs. To make one: meerkat add "…" --every 7d')


def _names(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    with (
        context.scope(cleanup=False),
        suppress(MeerkatError, OSError),
        open_store(load(only_places=True).state, create=False) as store,
    ):
        return [each.key for each in store.schedules.followed() if each.key.startswith(typed.upper())]
    return []


@schedule.command("remove")
@click.argument("name", shell_complete=_names)
def remove(name: str) -> None:
    """Make no more cards of the schedule NAME, which is its first card's identifier.

    \b
      meerkat schedule remove SHOP-0001
    """
    with open_store(load().state) as store:
        removed = remove_schedule(store, name)
    result(removed, f"Removed the schedule {removed['id']}. Its cards stay as they are.")


def local_time(iso: str) -> str:
    return time.strftime("%a %d %b %Y %H:%M", time.localtime(from_iso(iso)))
