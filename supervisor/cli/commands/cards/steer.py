"""``note``, ``take`` and ``revert``."""

import os
from contextlib import suppress
from pathlib import Path

import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result, warn_if_no_supervisor
from supervisor.cli.commands.cards.options import attach_option, card_as_json
from supervisor.cli.commands.cards.review import wait_for_landings
from supervisor.cli.completion import cards_in
from supervisor.cli.hosting.own_terminal import run_attached
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK, UsageError
from supervisor.foundation.vocabulary import FINISHED_STATUSES, Status
from supervisor.operations.connection import connect, find_card
from supervisor.operations.landings import LandingNews, landing_news
from supervisor.operations.noting import note_card
from supervisor.operations.reverting import built_on, revert_card
from supervisor.operations.taking import taking

_UNDER_WAY = (Status.IN_PROGRESS, Status.AWAITING, Status.BLOCKED)


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in(*_UNDER_WAY, Status.TODO))
@click.argument("text")
@click.option("--now", is_flag=True, help="Interrupt the agent, and resume it with the note.")
@attach_option
async def note(card: str, text: str, now: bool, files: tuple[Path, ...]) -> None:
    """Tell a card's agent something before it delivers.

    \b
      meerkat note SHOP-0001 "Keep the old flag working too"
      meerkat note SHOP-0001 "Stop: it is the wrong file" --now --attach trace.log
    """
    config = load()
    with open_store(config.state) as store:
        async with connect(config) as board:
            noted, when = await note_card(config, store, board, card, text, now=now, files=files)
    result({**card_as_json(noted), "outcome": when}, f"{noted.identifier} has your note. {when}")


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in(*_UNDER_WAY, Status.IN_REVIEW))
@click.option("--shell", is_flag=True, help="Open a shell in the card's worktree, and not its agent.")
async def take(card: str, shell: bool) -> None:
    """Stop a card's run, and go on with its conversation in your terminal.

    When you leave, what is in the worktree goes on to checks and review.

    \b
      meerkat take SHOP-0001
      meerkat take SHOP-0001 --shell
    """
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError(f"This needs a terminal. To tell the agent something without one: meerkat note {card} TEXT")
    config = load()
    with open_store(config.state) as store:
        async with connect(config) as board:
            async with taking(config, store, board, card, shell=shell) as session:
                remark(f"{session.card.identifier} is yours, in {session.folder}{', confined' * session.is_confined}.")
                code = run_attached(session.argv, session.env, session.folder)
            now = await find_card(board, session.card.id)
    with suppress(OSError):  # the terminal may be closed
        closed = f"is {now.status} by now, so nothing more is committed. What you have left is in {session.folder}."
        said = closed if now.status in FINISHED_STATUSES else "goes on to its checks and review."
        result({**card_as_json(now), "exit_code": code}, f"{now.identifier} {said}")
        warn_if_no_supervisor(config)


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in(Status.DONE))
@click.option("--why", metavar="TEXT", default="", help="The reason, for the commit and for a later retry.")
@click.option("--agent", "by_agent", is_flag=True, help="Queue a card for an agent to undo it, as after a conflict.")
@click.option("--no-wait", is_flag=True, help="Record the decision and exit. The supervisor does the landing.")
async def revert(card: str, why: str, by_agent: bool, no_wait: bool) -> int:
    """Undo a card that has landed, through the project's checks.

    \b
      meerkat revert SHOP-0001 --why "It breaks the export"
      meerkat revert SHOP-0001 --agent
    """
    config = load()
    with open_store(config.state) as store:
        async with connect(config) as board:
            landed = await find_card(board, card)
            undoing = await revert_card(config, store, board, landed.id, why=why, by_agent=by_agent)
            if later := await built_on(board, landed):
                names = ", ".join(f"{each.identifier} ({each.status})" for each in later)
                remark(f"These were built on {landed.identifier}, and are left as they are: {names}.")
        if not (by_agent or no_wait):
            await wait_for_landings(config, lambda: landing_news(store.queue, undoing) is not None)
        news = (
            LandingNews("is queued") if by_agent else landing_news(store.queue, undoing) or LandingNews("is accepted")
        )
    row = {
        "identifier": undoing.identifier,
        "reverts": landed.identifier,
        "built_on": [each.identifier for each in later],
    }
    result(row | vars(news), f"{undoing.identifier}, which reverts {landed.identifier}, {news.outcome}")
    return EXIT_FAILURE if news.went_back else EXIT_OK
