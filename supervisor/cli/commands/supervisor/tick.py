"""``tick``."""

import click

from loopstate.lifecycle.states import Lane
from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result
from supervisor.foundation.installation import start_command
from supervisor.loop import control
from supervisor.loop.board_sync.cache import CardCache
from supervisor.loop.host.agents import installed_roles
from supervisor.loop.scheduling.board_pass import BoardPass
from supervisor.operations.connection import connect


@click.command(cls=Command)
@click.option("--dry-run", is_flag=True, help="Only say which cards would start, and why the others wait.")
async def tick(dry_run: bool) -> None:
    """Look at the board once, and start the cards that can start.

    The running supervisor runs those cards. If no supervisor is running, this only says what would start.

    \b
      meerkat tick --dry-run
    """
    config, cache = load(writes=not dry_run), CardCache()
    roles = installed_roles(config)
    is_real = not dry_run and control.is_running(config.state)
    with open_store(config.state, create=is_real) as store:
        async with connect(config) as board:
            loop_id = config.state.loop_id() if config.state.database.exists() else ""
            board_pass = BoardPass(config, store, board, cache, roles)
            plan = (await (board_pass.make() if is_real else board_pass.look(loop_id, is_thorough=True))).plan
    if is_real:
        control.wake(config.state)
    elif not dry_run:
        remark(f"No supervisor is running, so nothing was claimed. Start one with: {start_command(config.root)}")
    starts = [job.identifier for job in plan.starts if job.lane in (Lane.WORKER, Lane.RESEARCHER)]
    waits = {card.identifier: wait.text for key, wait in plan.waits.items() if (card := cache.cards.get(key))}
    lines = [f"{card} {'starts' if is_real else 'would start'}" for card in starts]
    lines += [f"{card} waits: {reason.splitlines()[0]}" for card, reason in waits.items()]
    result({"dry_run": not is_real, "starts": starts, "waits": waits}, "\n".join(lines) or "No card is queued.")
