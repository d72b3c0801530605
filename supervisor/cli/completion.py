"""The cards and projects that the Tab key offers. Completion only reads, and after an error it offers nothing."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import anyio
import click
from click.shell_completion import CompletionItem

from supervisor.cli.base import load
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.projects import read_projects
from supervisor.foundation.text import one_line
from supervisor.foundation.vocabulary import BUILT_IN_KINDS, BY_URGENCY, FINISHED_STATUSES, Status
from supervisor.operations.connection import connect

BOARD_TIMEOUT = 1
# Most urgent first. Queued cards come late because there may be too many to list before the timeout.
OPEN_STATUSES = [status for status in BY_URGENCY if status not in FINISHED_STATUSES]

Offers = list[CompletionItem[str]]


def cards_in(*statuses: Status) -> Callable[[click.Context, click.Parameter, str], Offers]:
    """Return a completion callback that offers the cards in these statuses, or every card if none is given."""

    def offer(context: click.Context, parameter: click.Parameter, typed: str) -> Offers:
        found: list[Card] = []
        with context.scope(cleanup=False), suppress(MeerkatError, OSError):
            anyio.run(_list_cards, load(writes=False, warn=False), statuses or BY_URGENCY, found)
        named = context.params.get(parameter.name or "")
        taken = {ref.upper() for ref in named} if isinstance(named, tuple) else set()
        cards = [card for card in found if card.type != "review" and card.identifier.upper() not in taken]
        return _matching(typed, sorted((card.identifier, f"{card.status}: {card.title}") for card in cards))

    return offer


async def _list_cards(config: Config, statuses: Sequence[Status], found: list[Card]) -> None:
    """Append the cards to ``found``, one status at a time, so that a timeout keeps those already listed."""
    with anyio.move_on_after(BOARD_TIMEOUT):
        async with connect(config.without_autostart()) as board:
            for status in statuses:
                found += await board.cards([status])


def known_projects(context: click.Context, parameter: click.Parameter, typed: str) -> Offers:
    with context.scope(cleanup=False), suppress(MeerkatError, OSError):
        projects = read_projects(load(only_places=True).projects_file).values()
        return _matching(typed, ((project.name, project.path or "") for project in projects))
    return []


def kinds(context: click.Context, parameter: click.Parameter, typed: str) -> Offers:
    with context.scope(cleanup=False), suppress(MeerkatError, OSError):
        return _matching(typed, ((name, "") for name in load(only_places=True).kinds))
    return []


class _Kind(click.Choice[str]):
    """Help lists the built-in agents. Whether another name is known is for the settings to say."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value).lower()


def kind_option(help: str) -> Callable[[Any], Any]:
    return click.option("--kind", type=_Kind(BUILT_IN_KINDS), shell_complete=kinds, help=help)


def _matching(typed: str, described: Iterable[tuple[str, str]]) -> Offers:
    # bash puts an offer on the command line unquoted, so leave out any name with characters special to bash.
    return [
        CompletionItem(name, help=one_line(description, 70))
        for name, description in described
        if name.casefold().startswith(typed.casefold()) and re.fullmatch(r"\w[\w.-]*", name)
    ]
