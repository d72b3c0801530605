"""``migrate``: take over from TaskPanel's loop, or go back to it."""

import os
import sys
from pathlib import Path

import click

from supervisor.cli.base import Command, flags, load, remark, result
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.loader import find_places, named_path
from supervisor.foundation.vocabulary import PREFIX
from supervisor.install import service
from supervisor.install.description import host_of
from supervisor.install.takeover import migration
from supervisor.install.takeover.finding import find_takeover
from supervisor.install.takeover.reverting import describe_revert, make_way, revert
from supervisor.loop import control
from units.commands import Host


@click.command(cls=Command)
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@click.option("--revert", is_flag=True, help="Remove Meerkat's service, and restore TaskPanel's state and units.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation.")
async def migrate(dry_run: bool, revert: bool, yes: bool) -> None:
    """Stop TaskPanel's loop and take over its state.

    install.sh does this too.

    \b
      meerkat migrate --dry-run
      meerkat migrate --revert
    """
    lines = await (_revert if revert else take_over)(dry_run=dry_run, yes=yes)
    result({"dry_run": dry_run, "steps": lines}, "\n".join(lines) or "There is nothing of TaskPanel's loop to migrate.")


async def take_over(*, dry_run: bool, yes: bool, may_merge: bool = True) -> list[str]:
    """Migrate TaskPanel's loop, if there is one. Return the steps that were taken, or for a dry run those planned."""
    given = flags()
    places = find_places(given, os.environ)
    host = Host(places.user_home, os.environ)
    takeover = find_takeover(
        host,
        root=places.root,
        root_is_named=bool(named_path(os.environ.get(f"{PREFIX}CONFIG_DIR"))),
        state_dir=named_path(given.state_dir) or named_path(os.environ.get(f"{PREFIX}STATE_DIR")),
        actor_kind=given.actor_kind,
        cwd=Path.cwd(),
    )
    plan = takeover.describe(may_merge=may_merge) if takeover else []
    if takeover is None or dry_run:
        return plan
    _confirm(plan, "Take over?", yes)
    done = await migration.migrate(takeover, host, validate=lambda: load(writes=False, warn=False))
    control.wake(load(only_places=True).state)
    return done


async def _revert(*, dry_run: bool, yes: bool) -> list[str]:
    config = load(only_places=True)
    plan = describe_revert(config.root)
    if dry_run:
        return plan
    _confirm(plan, "Go back to TaskPanel's loop?", yes)
    await make_way(config.root, host_of(config))
    await service.uninstall(config)
    return revert(config.root, host_of(config))


def _confirm(plan: list[str], question: str, yes: bool) -> None:
    """Print the plan. At a terminal and without --yes, ask the user, and raise an error if they decline."""
    remark("\n".join(plan))
    if not yes and sys.stdin.isatty() and not click.confirm(question, err=True):
        raise MeerkatError("Nothing was changed.")
