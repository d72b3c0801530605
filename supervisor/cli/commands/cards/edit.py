"""``edit``."""

from typing import Any

import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result
from supervisor.cli.commands.cards.options import after_option, card_as_json, card_options, draft_from
from supervisor.cli.completion import OPEN_STATUSES, cards_in
from supervisor.foundation.vocabulary import Status
from supervisor.operations.cards import Draft, add_predecessors, edit_card
from supervisor.operations.connection import connect


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in(*OPEN_STATUSES))
@click.option("--title", metavar="TEXT", help="The new title.")
@card_options
@after_option
async def edit(card: str, after: tuple[str, ...], **fields: Any) -> None:
    """Change a card.

    An empty --verify, --model or --run removes that setting. A --criterion is added to the existing criteria.

    \b
      meerkat edit SHOP-0001 --priority urgent
      meerkat edit SHOP-0002 --after SHOP-0001
      meerkat edit SHOP-0001 --verify "make test" --criterion "No new dependency"
    """
    config = load()
    draft = draft_from(config.kinds, **fields)
    async with connect(config) as board:
        if after:
            with open_store(config.state) as store:
                edited = await add_predecessors(store, board, card, after)
        if draft != Draft() or not after:
            edited = await edit_card(board, card, draft)
    result(card_as_json(edited), edited.identifier)
    if edited.status == Status.IN_PROGRESS:
        remark("The card is running and will not see this change. To apply the change, cancel the card and retry it.")
    elif edited.status == Status.BLOCKED:
        remark(f"Queue the card again with: meerkat retry {edited.identifier}")
