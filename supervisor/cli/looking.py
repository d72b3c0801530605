"""``status``, ``show``, ``logs``, ``diff``, ``spend`` and ``wait``. They work while the supervisor is down."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from supervisor.cli.completing import OPEN_STATUSES, cards_in
from supervisor.cli.frame import Command, given, load, remark, result, run_async, wants_json, without_autostart
from supervisor.cli.styling import Line, in_colour_of
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK, MeerkatError, UsageError
from supervisor.foundation.text import printable
from supervisor.foundation.vocabulary import Json, Status

if TYPE_CHECKING:
    from supervisor.foundation.config import Config

FOLLOW_INTERVAL = 0.1
LOG_TAIL_LINES = 200
FIRST_CARDS = 50  # of each status


@click.command(cls=Command)
@click.option("--all", "everything", is_flag=True, help="List every card, done and cancelled ones too.")
@click.option("-w", "--watch", is_flag=True, help="Keep it up to date. Into a pipe, print it whenever it changes.")
def status(everything: bool, watch: bool) -> int:
    """List the cards, and what each one waits for.

    \b
      meerkat status
      meerkat status --watch
      meerkat status --all --json
    """
    from supervisor.cli.rendering import render_status
    from supervisor.cli.shortcut import ask_status

    limit = None if everything or wants_json() else FIRST_CARDS
    if watch and wants_json():
        raise UsageError("--json prints one document, so it does not go with --watch.")
    if watch:
        return int(run_async(_watch, limit=limit, everything=everything))
    seen = ask_status(os.environ, limit) if given().keys() <= {"json"} else None
    seen = seen or run_async(_look, config=load(writes=False), limit=limit)
    result(seen, lambda: render_status(seen, everything))
    if seen["board"]["error"]:
        remark(f"meerkat: {seen['board']['error']}")
    return EXIT_OK


async def _look(config: "Config", limit: int | None) -> Json:
    from loopstate.store import open_store
    from supervisor.operations import overview

    with open_store(config.state, create=False) as store:
        return await overview.status(config, store, limit=limit)


async def _watch(limit: int | None, everything: bool) -> int:
    from supervisor.cli.watching import watch

    first = await _look(load(writes=False), limit)
    # Only the first look may start a board, or none could be stopped while someone watches it.
    return await watch(first, lambda: _look(without_autostart(load(writes=False, warn=False)), limit), everything)


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in())
async def show(card: str) -> None:
    """Show one card: its branch, runs, checks and report.

    \b
      meerkat show SHOP-0001
      meerkat show shop-0001 --json
    """
    from loopstate.store import open_store
    from supervisor.cli.rendering import render_card
    from supervisor.operations import views
    from supervisor.operations.connection import connect

    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        async with connect(config) as board:
            seen = await views.show(config, store, board, card)
    result(seen, lambda: render_card(seen))


@click.command(cls=Command)
@click.option("--days", type=click.IntRange(1, 3660), default=7, show_default=True, help="How far back to look.")
def spend(days: int) -> None:
    """Add up tokens and dollars by day, kind, project and card.

    \b
      meerkat spend
      meerkat spend --days 30 --json
    """
    import time

    from loopstate.store import open_store
    from supervisor.cli.rendering import render_spend
    from supervisor.operations.spend import by_day

    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        seen = by_day(config, store, time.time(), days)
    result({"days": seen}, lambda: render_spend(seen))


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in())
@click.option("--stat", is_flag=True, help="Only the files, and how much each changed.")
async def diff(card: str, stat: bool) -> None:
    """Show what a card has committed.

    \b
      meerkat diff SHOP-0001 --stat
      meerkat diff SHOP-0001 | git apply
    """
    from loopstate.store import open_store
    from supervisor.cli.rendering import render_patch, render_stat
    from supervisor.operations import views

    config = load(writes=False)
    with open_store(config.state, create=False) as store:
        patch = await views.diff(config, store, card, stat=stat)
    if wants_json() or sys.stdout.isatty():
        result({"diff": patch}, lambda: render_stat(patch) if stat else render_patch(patch))
    else:
        sys.stdout.write(patch)  # exact, for `git apply`


@click.command(cls=Command)
@click.argument("card", required=False, shell_complete=cards_in())
@click.option("-f", "--follow", is_flag=True, help="Keep printing, until the card's work ends.")
@click.option("--raw", is_flag=True, help="The agent's own stream, as it printed it.")
async def logs(card: str | None, follow: bool, raw: bool) -> None:
    """Show what a card's agent said and did. With no card, the supervisor's own log.

    \b
      meerkat logs SHOP-0001 --follow
      meerkat logs
    """
    import anyio

    from loopstate.store import open_store
    from supervisor.operations import views
    from supervisor.operations.transcripts import Transcript

    if follow and wants_json():
        raise UsageError("--json prints one document, so it does not go with --follow. Try --raw.")
    config = load(writes=False)
    if card is None:
        return await _print_log(config.log_file, follow)
    with open_store(config.state, create=follow and not config.unmigrated) as store:
        job_id, _ = await views.find_job(config, store, card)
        transcript = Transcript(config, store, job_id, raw)
        if wants_json():
            return result({"lines": list(transcript.news())}, "")
        while True:
            is_last = not (follow and await views.has_work_ahead(config, store, job_id))
            for line in transcript.news():
                print(printable(line) if sys.stdout.isatty() else line)
            sys.stdout.flush()
            if is_last:
                break
            await anyio.sleep(FOLLOW_INTERVAL)
    if not transcript.offsets:
        remark(f"{card} has not run yet. See what it waits for with: meerkat show {card}")
    return None


async def _print_log(file: Path, follow: bool) -> None:
    import anyio

    def read(offset: int) -> tuple[list[str], int]:
        size = file.stat().st_size if file.exists() else 0
        if size in (0, offset):
            return [], size
        with file.open("rb") as log:
            log.seek(offset if offset < size else 0)  # smaller than before: it was rotated
            return log.read().decode(errors="replace").splitlines(), log.tell()

    lines, offset = read(0)
    result({"lines": lines[-LOG_TAIL_LINES:]}, "\n".join(lines[-LOG_TAIL_LINES:]))
    if not lines:
        remark(f"The supervisor has logged nothing in {file} yet.")
    while follow:
        await anyio.sleep(FOLLOW_INTERVAL)
        lines, offset = read(offset)
        result(None, "\n".join(lines))


@click.command(cls=Command)
@click.argument("cards", nargs=-1, shell_complete=cards_in(*OPEN_STATUSES))
@click.option("--timeout", metavar="DURATION", help="Give up after this long, such as 90s or 2h.")
async def wait(cards: tuple[str, ...], timeout: str | None) -> int:
    """Wait until cards, or all of them, have run. Exit 1 if any is not delivered.

    \b
      meerkat wait --timeout 2h
      wait SHOP-0001 && meerkat accept SHOP-0001
    """
    import anyio

    from supervisor.cli.progress import describe_wait, spinner
    from supervisor.foundation.values import seconds
    from supervisor.foundation.vocabulary import NO_SUPERVISOR
    from supervisor.loop import control
    from supervisor.operations import views
    from supervisor.operations.connection import connect

    try:
        limit = None if timeout is None else seconds(timeout)
    except ValueError as expected:
        raise UsageError(f"--timeout must be {expected}.") from None
    config = load(writes=False)
    async with connect(config) as board:
        waiting = await views.cards_to_wait_for(board, cards)
        if not control.is_running(config.state) and any(card.status in views.UNSETTLED for card in waiting):
            remark(NO_SUPERVISOR)

        async def news() -> Line:
            return describe_wait(waiting, await board.cards(views.UNSETTLED))

        async with spinner("waiting for the board", news):
            with anyio.move_on_after(limit) as clock:
                settled = [await views.settled(board, card) for card in waiting]
    if clock.cancelled_caught:
        raise MeerkatError(f"Still waiting after {timeout}. See why with: meerkat status", code="TIMED_OUT")
    rows = [{"identifier": card.identifier, "status": card.status} for card in settled]
    result({"cards": rows}, lambda: [(f"{card.identifier} ", in_colour_of(card.status)) for card in settled])
    return EXIT_OK if all(card.status in (Status.IN_REVIEW, Status.DONE) for card in settled) else EXIT_FAILURE
