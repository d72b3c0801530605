"""Following cards until they are neither queued nor running, for ``wait`` and ``logs --follow``."""

from collections.abc import Sequence
from contextlib import suppress

import anyio

from loopstate.store import Store
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Status
from supervisor.operations.connection import connect, find_card

UNSETTLED = (Status.TODO, Status.IN_PROGRESS)
WAIT_INTERVAL = 0.2


async def has_work_ahead(config: Config, store: Store, job_id: str) -> bool:
    """Whether more output is to be expected: the card is being worked on, or is queued."""

    def is_active() -> bool:
        return (job := store.jobs.get(job_id)) is not None and job.is_active

    if is_active():
        return True
    async with connect(config) as board:
        # Asked again, since the card may have been claimed meanwhile.
        return (await find_card(board, job_id)).status == Status.TODO or is_active()


async def cards_to_wait_for(board: BoardClient, refs: Sequence[str]) -> list[Card]:
    return (
        [await find_card(board, ref) for ref in refs]
        if refs
        else [card for card in await board.cards(UNSETTLED) if card.type != "review"]
    )


async def settled(board: BoardClient, card: Card) -> Card:
    """The card, once it is neither queued nor running. A board that restarts meanwhile is waited for too."""
    while True:
        with suppress(BoardUnavailable):
            if (card := await find_card(board, card.id)).status not in UNSETTLED:
                return card
        await anyio.sleep(WAIT_INTERVAL)
