"""``tick``."""

import click

from loopstate.job import Lane
from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result
from supervisor.loop import control
from supervisor.loop import tick as ticks
from supervisor.loop.mirror import Mirror
from supervisor.loop.sites import installed_roles
from supervisor.operations.connection import connect


@click.command(cls=Command)
@click.option("--dry-run", is_flag=True, help="Only say which cards would start, and why the others wait.")
async def tick(dry_run: bool) -> None:
    """Look at the board once, and start the cards that can start.

    The running supervisor runs those cards. If no supervisor is running, this only says what would start.

    \b
      meerkat tick --dry-run
    """
    config, mirror = load(writes=not dry_run), Mirror()
    roles = installed_roles(config)
    is_real = not dry_run and control.is_running(config.state)
    with open_store(config.state, create=is_real) as store:
        async with connect(config) as board:
            loop_id = config.state.loop_id() if config.state.database.exists() else ""
            made = (
                ticks.tick(config, store, board, mirror, roles)
                if is_real
                else ticks.look(config, store, board, mirror, roles, loop_id, is_thorough=True)
            )
            plan = (await made).plan
    if is_real:
        control.wake(config.state)
    elif not dry_run:
        remark("No supervisor is running, so nothing was claimed. Start one with: meerkat run")
    starts = [job.order.identifier for job in plan.starts if job.lane == Lane.WORKER]
    waits = {card.identifier: wait.reason for key, wait in plan.waits.items() if (card := mirror.cards.get(key))}
    lines = [f"{card} {'starts' if is_real else 'would start'}" for card in starts]
    lines += [f"{card} waits: {reason.splitlines()[0]}" for card, reason in waits.items()]
    result({"dry_run": not is_real, "starts": starts, "waits": waits}, "\n".join(lines) or "No card is queued.")
