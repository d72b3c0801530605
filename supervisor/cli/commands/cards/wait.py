"""``wait``."""

import anyio
import click

from supervisor.cli.base import Command, load, result, warn_if_no_supervisor
from supervisor.cli.completion import OPEN_STATUSES, cards_in
from supervisor.cli.output.progress import describe_wait, spinner
from supervisor.cli.output.style import Line, in_colour_of
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK, MeerkatError, UsageError
from supervisor.foundation.text import duration
from supervisor.foundation.values import seconds
from supervisor.foundation.vocabulary import DELIVERED_STATUSES
from supervisor.operations import settling
from supervisor.operations.connection import connect


@click.command(cls=Command)
@click.argument("cards", nargs=-1, shell_complete=cards_in(*OPEN_STATUSES))
@click.option("--timeout", metavar="DURATION", help="Give up after this long, such as 90s or 2h.")
async def wait(cards: tuple[str, ...], timeout: str | None) -> int:
    """Wait until the given cards, or all cards, have run.

    Exits 1 if any of them ends without delivering its work, for example because it is blocked.

    \b
      meerkat wait --timeout 2h
      meerkat wait SHOP-0001 && meerkat accept SHOP-0001
    """
    try:
        limit = None if timeout is None else seconds(timeout)
    except ValueError as expected:
        raise UsageError(f"--timeout must be {expected}.") from None
    config = load(writes=False)
    async with connect(config) as board:
        waiting = await settling.cards_to_wait_for(board, cards)
        if any(card.status in settling.UNSETTLED for card in waiting):
            warn_if_no_supervisor(config)

        async def progress() -> Line:
            return describe_wait(waiting, await board.cards(settling.UNSETTLED))

        async with spinner("waiting for the board", progress):
            with anyio.move_on_after(limit) as clock:
                settled = [await settling.settled(board, card) for card in waiting]
    if clock.cancelled_caught:
        raise MeerkatError(f"Still waiting after {duration(limit or 0)}. See why: meerkat status", code="TIMED_OUT")
    rows = [{"identifier": card.identifier, "status": card.status} for card in settled]
    result({"cards": rows}, lambda: [(f"{card.identifier} ", in_colour_of(card.status)) for card in settled])
    return EXIT_OK if all(card.status in DELIVERED_STATUSES for card in settled) else EXIT_FAILURE
