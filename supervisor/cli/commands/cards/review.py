"""``accept``, ``reject``, ``answer`` and ``allow``."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anyio
import click

from loopstate.lifecycle.record import CardWarning
from loopstate.store import Store, open_store
from supervisor.cli.base import Command, load, remark, result
from supervisor.cli.commands.cards.cancel import for_each_card
from supervisor.cli.commands.cards.options import attach_option
from supervisor.cli.completion import cards_in
from supervisor.cli.hosting.log_setup import start_logging
from supervisor.cli.output.progress import in_background
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK, UsageError
from supervisor.foundation.text import one_line
from supervisor.foundation.vocabulary import Json, Status
from supervisor.foundation.warning_text import describe_warning
from supervisor.loop import control
from supervisor.operations.branches import added_since_delivery
from supervisor.operations.card_evidence import warning_as_json, warnings_of
from supervisor.operations.connection import connect
from supervisor.operations.deciding import accept_card, allow_card, answer_card, reject_card
from supervisor.operations.landings import LandingNews, landing_news, landing_progress

POLL_INTERVAL = 0.1
EXPLAIN_AFTER_SECONDS = 5
STILL_WAITING = (
    "Your decision is recorded, and the supervisor lands the work once the checks pass. "
    "Ctrl-C ends only this wait; `meerkat status` says what a card is waiting for."
)


@click.command(cls=Command)
@click.argument("cards", nargs=-1, required=True, shell_complete=cards_in(Status.IN_REVIEW))
@click.option("--no-wait", is_flag=True, help="Record the decision and exit. The supervisor does the merge.")
@click.option("--at", metavar="COMMIT", help="Accept one card, and only if its branch is at this commit.")
@click.option("--anyway", is_flag=True, help="Land one card although its commits hold one of your own secret values.")
async def accept(cards: tuple[str, ...], no_wait: bool, at: str | None, anyway: bool) -> int:
    """Merge cards, after running their checks on the merged result.

    What lands is each branch as it stands now. Cards that you name together are checked together.
    Exits 1 if any card is refused, cancelled or sent back to its agent.

    \b
      meerkat accept SHOP-0001 SHOP-0002
      meerkat accept SHOP-0003 --no-wait
      meerkat accept SHOP-0004 --at 3f2a9c1
    """
    if at is not None and len(cards) > 1:
        raise UsageError("--at names one card's commit. Accept the cards one by one.")
    if anyway and len(cards) > 1:
        raise UsageError("--anyway is for one card whose secret you have looked at. Accept the cards one by one.")
    config = load()
    with open_store(config.state) as store:
        if at is None and not anyway:
            accepted = await for_each_card(partial(accept_card, wakes=False), config, store, cards)
            control.wake(config.state)
        else:
            async with connect(config) as board:
                accepted = [await accept_card(config, store, board, cards[0], at=at, anyway=anyway)]
        taken = [await _what_was_accepted(store, card) for card in accepted]
        warned = [_tell_warnings(config, store, card, []) for card in accepted]
        if not no_wait:
            async with in_background(partial(_show_progress, config, store, accepted)):
                await wait_for_landings(config, lambda: all(landing_news(store.queue, card) for card in accepted))
        for card, what, told in zip(accepted, taken, warned, strict=True):  # a landing may have added its own
            what["warnings"] = [warning_as_json(config, each) for each in _tell_warnings(config, store, card, told)]
        news = [(card.identifier, landing_news(store.queue, card) or LandingNews("is accepted")) for card in accepted]
        for card in accepted:
            if (pull := store.pull_requests.get(card.id)) and pull.is_open:
                remark(f"{card.identifier} has the pull request {pull.url}")
    rows = [{"identifier": card, **vars(each), **what} for (card, each), what in zip(news, taken, strict=True)]
    result({"cards": rows}, "\n".join(f"{card} {each.outcome}" for card, each in news))
    return EXIT_OK if len(accepted) == len(cards) and not any(each.went_back for _, each in news) else EXIT_FAILURE


async def _what_was_accepted(store: Store, card: Card) -> Json:
    """Name the commit, and tell the user of any commits that no review has seen."""
    job = store.jobs.get(card.id)
    if not (job and job.accepted):
        return {"commit": None, "added": []}
    added = await added_since_delivery(job, job.accepted)
    if job.accepted != job.delivery:
        lines = [f"  {one_line(str(commit))}" for commit in added] or ["  nothing, but it has lost commits"]
        remark("\n".join([f"{card.identifier}: added to its branch since it was checked and reviewed:", *lines]))
    return {"commit": job.accepted.tip, "added": [{"commit": each.id, "subject": each.subject} for each in added]}


def _tell_warnings(config: Config, store: Store, card: Card, told: list[CardWarning]) -> list[CardWarning]:
    """Print the card's warnings that are not among those ``told`` already, and return them all."""
    job = store.jobs.get(card.id)
    new = [each for each in warnings_of(job, job and store.jobs.landing_of(job)) if each not in told]
    for warning in new:
        remark(f"{card.identifier}: {describe_warning(warning_as_json(config, warning))}")
    return [*told, *new]


async def _show_progress(config: Config, store: Store, cards: list[Card]) -> None:
    """Print a line whenever a landing of these cards begins to run something else."""
    said: list[str] = []
    while True:
        now = landing_progress(store.jobs, cards)
        for sentence in (each for each in now if each not in said):
            landed = sum(job.has_landed for job in store.jobs.get_many(card.id for card in cards).values())
            remark(config.redact(f"[{landed} of {len(cards)} landed] {sentence}"))
        said = now
        await anyio.sleep(POLL_INTERVAL)


async def wait_for_landings(config: Config, is_over: Callable[[], bool]) -> None:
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
    from supervisor.forges.watch import ForgeWatch
    from supervisor.loop.daemon import BackgroundTask, Supervisor, supervise
    from supervisor.loop.jobs.types import LANDING

    async def follow_forges(supervisor: Supervisor) -> list[BackgroundTask]:
        return [ForgeWatch(supervisor, takes_issues=False).run]

    await supervise(load(), load, more_tasks=follow_forges, types=[LANDING], until_idle=True)


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in(Status.IN_REVIEW))
@click.option("--why", required=True, metavar="TEXT", help="What must change. This text is given to the agent.")
@attach_option
async def reject(card: str, files: tuple[Path, ...], why: str) -> None:
    """Send a card back to its agent for a new round.

    \b
      meerkat reject SHOP-0001 --why "Keep the old flag working"
    """
    config = load()
    with open_store(config.state) as store:
        async with connect(config) as board:
            rejected = await reject_card(config, store, board, card, why, files)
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


@click.command(cls=Command)
@click.argument("cards", nargs=-1, required=True, shell_complete=cards_in(Status.TODO))
async def allow(cards: tuple[str, ...]) -> int:
    """Let an agent work on an outsider's issue, which you have read.

    \b
      meerkat show SHOP-0001
      meerkat allow SHOP-0001
    """
    config = load()
    with open_store(config.state) as store:
        allowed = await for_each_card(allow_card, config, store, cards)
    rows = [{"identifier": card.identifier, "status": card.status} for card in allowed]
    result({"cards": rows}, "\n".join(f"{card.identifier} is allowed" for card in allowed))
    return EXIT_OK if len(allowed) == len(cards) else EXIT_FAILURE
