"""``run``, ``tick``, ``stop``, ``pause`` and ``resume``."""

import os
import time

import click

from supervisor.cli.completing import known_projects
from supervisor.cli.frame import Command, flags, load, remark, result
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import count
from supervisor.foundation.vocabulary import AGENT_KINDS


@click.command(cls=Command)
@click.option("--until-idle", is_flag=True, help="Exit when nothing runs and nothing can start now.")
@click.option("--under", metavar="SCHEDULER", hidden=True)  # given by the unit
async def run(until_idle: bool, under: str | None) -> None:
    """Run the supervisor. Ctrl-C ends its runs so that they can resume; SIGTERM leaves them going.

    \b
      meerkat run
      meerkat run --until-idle
    """
    from supervisor.agents.prices import read_prices
    from supervisor.cli.hooks import hooks_for
    from supervisor.cli.logbook import rotate_service_log, start_logging
    from supervisor.foundation.loader import find_places
    from supervisor.install.description import service_log
    from supervisor.loop.daemon import supervise

    # Taken out, or whatever we start could speak to systemd in our name.
    systemd = {name: os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")}
    if under:
        rotate_service_log(service_log(find_places(flags(), os.environ).root))
    config = load()
    start_logging(config, to_terminal=not under)
    read_prices(config.prices_file)  # a bad table is an error now, and not a wrong bill in the morning

    try:
        await supervise(config, hooks_for(config, under, systemd), until_idle=until_idle)
    except MeerkatError as error:
        # cron starts us every minute, and an install may start us in the same one.
        if not (under == "cron" and error.code == "ALREADY_RUNNING"):
            raise


@click.command(cls=Command)
@click.option("--dry-run", is_flag=True, help="Only say what the pass would do.")
async def tick(dry_run: bool) -> None:
    """Make one pass over the board, beside the running supervisor. Without one, it claims nothing.

    \b
      meerkat tick --dry-run
    """
    from loopstate.job import Lane
    from loopstate.store import open_store
    from supervisor.loop import control
    from supervisor.loop import tick as ticks
    from supervisor.loop.mirror import Mirror
    from supervisor.loop.sites import installed_roles
    from supervisor.operations.connection import connect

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


@click.command(cls=Command)
async def stop() -> None:
    """Stop the supervisor, and end its runs so that they can resume. A service stays stopped.

    \b
      meerkat stop
    """
    from supervisor.install import service
    from supervisor.install.description import read_deployment

    config = load(only_places=True)
    was_running, runs = await service.stop(config)
    words = "The supervisor has stopped." if was_running else "No supervisor was running."
    if runs:
        words += f" Ended {count(runs, 'run')}, which the next supervisor resumes."
    if read_deployment(config.root):
        words += " Start it again with: meerkat service start"
    result({"was_running": was_running, "runs_stopped": runs}, words)


_kind_option = click.option("--kind", type=click.Choice(AGENT_KINDS), help="Only this agent.")
_project_option = click.option("--project", metavar="NAME", shell_complete=known_projects, help="Only this project.")


@click.command(cls=Command)
@_kind_option
@_project_option
def pause(kind: str | None, project: str | None) -> None:
    """Start no more cards or agents. Live runs go on to their end.

    \b
      meerkat pause
      meerkat pause --project shop
    """
    from loopstate.store import open_store
    from supervisor.operations import pausing

    config = load()
    with open_store(config.state) as store:
        hold = pausing.pause(config, store, kind, project)
    result({"paused": hold.scope}, hold.reason)


@click.command(cls=Command)
@_kind_option
@_project_option
def resume(kind: str | None, project: str | None) -> None:
    """End a pause. With no option, every pause ends.

    \b
      meerkat resume
      meerkat resume --kind codex
    """
    from loopstate.store import open_store
    from supervisor.operations import pausing

    config = load()
    with open_store(config.state) as store:
        lifted, left = pausing.resume(config, store, kind, project), store.holds.all()
    result({"resumed": [hold.scope for hold in lifted]}, "Resumed." if lifted else "That was not paused.")
    for hold in left:
        if hold.is_in_force(time.time()):
            remark(hold.reason)
