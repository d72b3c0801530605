"""``run``, ``tick`` and ``stop``."""

import click

from supervisor.cli.frame import Command, load, remark, result
from supervisor.foundation.text import count


@click.command(cls=Command)
@click.option("--until-idle", is_flag=True, help="Exit when nothing runs and nothing can start now.")
async def run(until_idle: bool) -> None:
    """Run the supervisor. Ctrl-C ends its runs so that they can resume; SIGTERM leaves them going."""
    from supervisor.cli.logbook import start_logging
    from supervisor.loop.daemon import supervise

    config = load()
    start_logging(config)
    await supervise(config, load, until_idle=until_idle)


@click.command(cls=Command)
@click.option("--dry-run", is_flag=True, help="Only say what the pass would do.")
async def tick(dry_run: bool) -> None:
    """Make one pass over the board, beside the running supervisor. Without one, it claims nothing."""
    from loopstate.job import Lane
    from loopstate.store import open_store
    from supervisor.loop import control
    from supervisor.loop import tick as ticks
    from supervisor.loop.mirror import Mirror
    from supervisor.operations.connection import connect

    config, mirror = load(), Mirror(lookups_per_pass=None)
    is_real = not dry_run and control.is_running(config.state)
    with open_store(config.state, create=is_real) as store:
        async with connect(config) as board:
            loop_id = config.state.loop_id() if config.state.database.exists() else ""
            made = (
                ticks.tick(config, store, board, mirror)
                if is_real
                else ticks.look(config, store, board, mirror, loop_id)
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


@click.command(cls=Command)
async def stop() -> None:
    """Stop the supervisor, and end its runs so that they can resume."""
    from loopstate.store import open_store
    from supervisor.operations.steering import stop_supervisor

    config = load()
    with open_store(config.state, create=False) as store:
        was_running, runs = await stop_supervisor(config, store)
    words = "The supervisor has stopped." if was_running else "No supervisor was running."
    if runs:
        words += f" Ended {count(runs, 'run')}, which the next `meerkat run` resumes."
    result({"was_running": was_running, "runs_stopped": runs}, words)
