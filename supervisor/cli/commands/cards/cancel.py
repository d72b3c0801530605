"""``cancel`` and ``retry``."""

from collections.abc import Awaitable, Callable, Sequence

import click

from loopstate.store import Store, open_store
from supervisor.cli.base import Command, load, print_error, result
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
    """Cancel cards and stop their runs. Their branches and worktrees are kept.

    \b
      meerkat cancel SHOP-0001 SHOP-0002
    """
    return await _change_cards(cancel_card, cards, "cancelled")


@click.command(cls=Command)
@click.argument(
    "cards", nargs=-1, required=True, shell_complete=cards_in(Status.BLOCKED, Status.BACKLOG, Status.CANCELED)
)
async def retry(cards: tuple[str, ...]) -> int:
    """Queue blocked or cancelled cards again. Each card continues from the work that it has already done.

    \b
      meerkat retry SHOP-0001
    """
    return await _change_cards(retry_card, cards, "queued")


async def for_each_card(
    action: Callable[..., Awaitable[Card]], config: Config, store: Store, refs: Sequence[str]
) -> list[Card]:
    """Apply ``action`` to each card, and return the cards for which it succeeded.

    An error is printed, and does not stop the other cards.
    """
    cards = []
    async with connect(config) as board:
        for ref in refs:
            try:
                cards.append(await action(config, store, board, ref))
            except MeerkatError as error:
                print_error(error)
    return cards


async def _change_cards(action: Callable[..., Awaitable[Card]], refs: tuple[str, ...], outcome: str) -> int:
    config = load()
    with open_store(config.state) as store:
        changed = await for_each_card(action, config, store, refs)
    result({"cards": list(map(card_as_json, changed))}, "\n".join(f"{card.identifier} {outcome}" for card in changed))
    return EXIT_OK if len(changed) == len(refs) else EXIT_FAILURE
