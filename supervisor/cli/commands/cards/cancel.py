"""``cancel`` and ``retry``."""

from collections.abc import Awaitable, Callable, Sequence

import click

from loopstate.store import Store, open_store
from supervisor.cli.base import Command, complain, load, result
from supervisor.cli.commands.cards.options import card_as_json
from supervisor.cli.completion import OPEN_STATUSES, cards_in
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK, MeerkatError
from supervisor.foundation.vocabulary import Status
from supervisor.operations.connection import connect
from supervisor.operations.steering import cancel_card, retry_card


@click.command(cls=Command)
@click.argument("cards", nargs=-1, required=True, shell_complete=cards_in(*OPEN_STATUSES))
async def cancel(cards: tuple[str, ...]) -> int:
    """Cancel cards and stop their runs. Their branches and worktrees stay.

    \b
      meerkat cancel SHOP-0001 SHOP-0002
    """
    return await _steer(cancel_card, cards, "cancelled")


@click.command(cls=Command)
@click.argument(
    "cards", nargs=-1, required=True, shell_complete=cards_in(Status.BLOCKED, Status.BACKLOG, Status.CANCELED)
)
async def retry(cards: tuple[str, ...]) -> int:
    """Queue blocked or cancelled cards again. They go on from the work that they have.

    \b
      meerkat retry SHOP-0001
    """
    return await _steer(retry_card, cards, "queued")


async def for_each_card(
    action: Callable[..., Awaitable[Card]], config: Config, store: Store, refs: Sequence[str]
) -> list[Card]:
    """The cards for which it worked. One bad card does not stop the others."""
    cards = []
    async with connect(config) as board:
        for ref in refs:
            try:
                cards.append(await action(config, store, board, ref))
            except MeerkatError as error:
                complain(error)
    return cards


async def _steer(action: Callable[..., Awaitable[Card]], refs: tuple[str, ...], done: str) -> int:
    config = load()
    with open_store(config.state) as store:
        steered = await for_each_card(action, config, store, refs)
    result({"cards": list(map(card_as_json, steered))}, "\n".join(f"{card.identifier} {done}" for card in steered))
    return EXIT_OK if len(steered) == len(refs) else EXIT_FAILURE
