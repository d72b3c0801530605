"""A user's connection to the board, and finding the card that they name."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.actor import resolve_actor
from supervisor.foundation.transport.client import BoardClient, open_client
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.transport.runtime import find_board

CONFLICT_TRIES = 5


@asynccontextmanager
async def connect(config: Config, *, bind: bool = False) -> AsyncIterator[BoardClient]:
    actor = resolve_actor(config.environ, human=config.board.human, agent=config.board.agent)
    async with open_client(await find_board(config, bind=bind), actor) as board:
        yield board


async def find_card(board: BoardClient, ref: str) -> Card:
    for spelling in dict.fromkeys((ref.strip(), ref.strip().upper())):
        # These two are routes of their own.
        if spelling not in ("candidates", "reconcile") and (card := await board.card(spelling)):
            return card
    raise MeerkatError(f"The board has no card {ref!r}. See which it has with: meerkat status", code="NOT_FOUND")


async def change_card(board: BoardClient, ref: str, change: Callable[[Card], Awaitable[Card]]) -> Card:
    """Read the card and change it. If a heartbeat or a claim comes between the two, do both again."""
    for _ in range(CONFLICT_TRIES - 1):
        try:
            return await change(await find_card(board, ref))
        except BoardError as error:
            if error.code != "VERSION_CONFLICT":
                raise
    return await change(await find_card(board, ref))
