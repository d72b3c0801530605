"""``accept``, ``reject`` and ``answer``."""

import math
from collections.abc import Callable

import anyio
import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result
from supervisor.cli.commands.cards.cancel import for_each_card
from supervisor.cli.completion import cards_in
from supervisor.cli.hosting.log_setup import start_logging
from supervisor.foundation.config import Config
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK
from supervisor.foundation.vocabulary import Status
from supervisor.loop import control
from supervisor.operations.connection import connect
from supervisor.operations.deciding import accept_card, answer_card, reject_card
from supervisor.operations.landings import LandingNews, landing_news

POLL_INTERVAL = 0.1
EXPLAIN_AFTER_SECONDS = 5
STILL_WAITING = (
    "Your decision is recorded, and the supervisor lands the work once the checks pass. "
    "Ctrl-C ends only this wait; `meerkat status` says what a card is waiting for."
)


@click.command(cls=Command)
@click.argument("cards", nargs=-1, required=True, shell_complete=cards_in(Status.IN_REVIEW))
@click.option("--no-wait", is_flag=True, help="Record the decision and exit. The supervisor does the merge.")
async def accept(cards: tuple[str, ...], no_wait: bool) -> int:
    """Merge cards, after running their checks on the merged result.

    Exits 1 if any card is refused, or is sent back to its agent.

    \b
      meerkat accept SHOP-0001 SHOP-0002
      meerkat accept SHOP-0003 --no-wait
    """
    config = load()
    with open_store(config.state) as store:
        accepted = await for_each_card(accept_card, config, store, cards)
        if not no_wait:
            await _wait_for_landings(config, lambda: all(landing_news(store.queue, card) for card in accepted))
        news = [(card.identifier, landing_news(store.queue, card) or LandingNews("is accepted")) for card in accepted]
    rows = [{"identifier": card, **vars(each)} for card, each in news]
    result({"cards": rows}, "\n".join(f"{card} {each.outcome}" for card, each in news))
    return EXIT_OK if len(accepted) == len(cards) and not any(each.went_back for _, each in news) else EXIT_FAILURE


async def _wait_for_landings(config: Config, is_over: Callable[[], bool]) -> None:
    """Wait until ``is_over``. If no supervisor is running, do the landings in this process."""
    remark_at = anyio.current_time() + EXPLAIN_AFTER_SECONDS
    while not is_over():
        if not control.is_running(config.state):
            start_logging(config, to_terminal=False)
            await land_here()
            return
        if anyio.current_time() > remark_at:
            remark(STILL_WAITING)
            remark_at = math.inf
        await anyio.sleep(POLL_INTERVAL)


async def land_here() -> None:
    """Run a supervisor in this process until the accepted cards have landed. This starts no agent."""
    # Imported here because the whole loop is slow to import, and a running supervisor usually does the landing.
    from supervisor.loop.daemon import supervise
    from supervisor.loop.jobs.types import LANDING

    await supervise(load(), load, types=[LANDING], until_idle=True)


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in(Status.IN_REVIEW))
@click.option("--why", required=True, metavar="TEXT", help="What must change. This text is given to the agent.")
async def reject(card: str, why: str) -> None:
    """Send a card back to its agent for a new round.

    \b
      meerkat reject SHOP-0001 --why "Keep the old flag working"
    """
    config = load()
    with open_store(config.state) as store:
        async with connect(config) as board:
            rejected = await reject_card(config, store, board, card, why)
    result({"identifier": rejected.identifier}, f"{rejected.identifier} is queued for another round")


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in(Status.AWAITING, Status.IN_PROGRESS, Status.BLOCKED))
@click.argument("text", nargs=-1, required=True)
async def answer(card: str, text: tuple[str, ...]) -> None:
    """Answer a card's question. The agent then continues its conversation.

    \b
      meerkat answer SHOP-0001 "Use PostgreSQL"
    """
    async with connect(load()) as board:
        answered = await answer_card(board, card, " ".join(text))
    result({"identifier": answered.identifier, "status": answered.status}, f"{answered.identifier} has your answer")
