"""``service``: install and control the system service that keeps the supervisor running."""

import click

from supervisor.cli.base import Group, load, remark, result
from supervisor.cli.commands.supervisor.migrate import take_over
from supervisor.cli.output.progress import spinner
from supervisor.foundation.config import Config
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK
from supervisor.foundation.layers import Layer
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.text import count
from supervisor.install import installing
from supervisor.install import service as lifecycle
from supervisor.install.credentials import credential_warnings
from supervisor.install.deploy import deploy
from supervisor.install.description import Deployment, host_of, read_deployment
from supervisor.install.program import Version, remove_program
from supervisor.operations.settings import check_setting, full_key
from units.schedulers import choose
from units.service import SCHEDULERS

STARTING = "Starting the service, and waiting until it is healthy"

_scheduler_option = click.option(
    "--scheduler",
    type=click.Choice(("auto", *SCHEDULERS)),
    help="The service manager to use. Default: the one already in use, else the best on this machine.",
)


@click.group(cls=Group)
def service() -> None:
    """Have systemd, launchd or cron keep the supervisor alive.

    \b
      meerkat service install
      meerkat service status
    """


def _scheduler(config: Config, named: str | None) -> str:
    """Return the service manager to use: the one that is named, else the one in use, else the best available."""
    if named is None and (deployment := read_deployment(config.root)):
        return deployment.scheduler
    return choose(host_of(config)).name if named in (None, "auto") else str(named)


@service.command("install")
@_scheduler_option
@click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, help="Save this setting first. Repeatable.")
@click.option("--no-start", is_flag=True, help="Install only the command, and stop the service if it is running.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before taking over from TaskPanel's loop.")
async def install(scheduler: str | None, settings: tuple[str, ...], no_start: bool, dry_run: bool, yes: bool) -> None:
    """Install or upgrade the service, and wait until it is healthy.

    If TaskPanel's loop is installed, it is migrated first.

    \b
      meerkat service install
      meerkat service install --scheduler cron --set HOURS=22:00-06:00
    """
    config = load(writes=False, warn=False)
    given = {full_key(key): value for key, _, value in (setting.partition("=") for setting in settings)}
    for key, value in given.items():
        check_setting(key, value, config.shared_file)
    scheduler = _scheduler(config, scheduler)
    if not no_start:
        installing.require_usable(config, Deployment.from_here(config, scheduler))
        asked = LoopSettings.from_layers([Layer.of_values("--set", given)])
        for line in await take_over(dry_run=dry_run, yes=yes, may_merge=asked.workflow):
            remark(line)
    if dry_run:
        words = (
            "stop the service" if no_start else f"install the service {_under(scheduler)}, and wait for its heartbeat"
        )
        return result({"dry_run": True, "scheduler": scheduler}, f"Would {words}. Nothing was changed.")
    migrated = load(writes=False, warn=False)
    with installing.undone_on_failure(config, migrated, remark) as originals:
        installing.save_settings(migrated, given, remark)
        saved = load(writes=False, warn=False)
        await installing.try_sandbox(saved, remark)
        if no_start:
            await lifecycle.stop(saved)
        else:
            async with spinner(STARTING):
                await deploy(saved, Deployment.from_here(saved, scheduler), originals)
    installing.keep_version(saved, remark, runs_service=not no_start)
    for warning in () if no_start else credential_warnings(saved, scheduler):
        remark(f"Warning: {warning}")
    _print_status(saved)
    return None


@service.command("uninstall")
@click.option("--program", is_flag=True, help="Also remove the program that install.sh put in place.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and change nothing.")
async def uninstall(program: bool, dry_run: bool) -> None:
    """Remove the service, and stop its runs and the embedded board.

    All data is kept, so a later supervisor can resume the runs.

    \b
      meerkat service uninstall
      meerkat service uninstall --program --dry-run
    """
    config = load(only_places=True)
    if dry_run:
        return result({"dry_run": True}, f"Would remove the service of {config.root}, and keep all data there.")
    runs = await lifecycle.uninstall(config)
    ended = f" Ended {count(runs, 'run')}, which can resume." if runs else ""
    result({"runs_stopped": runs}, f"No service is installed now.{ended} All data stays in {config.root}")
    if program and (version := Version.running()):
        remark(remove_program(version, config.user_home))
    return None


@service.command("start")
async def start() -> None:
    """Start the service, and wait until it is healthy.

    \b
      meerkat service start
    """
    async with spinner(STARTING):
        await lifecycle.start(config := load())
    _print_status(config)


@service.command("stop")
async def stop() -> None:
    """Stop the service and its runs.

    The service stays stopped until you start it again, and the runs then resume.

    \b
      meerkat service stop
    """
    lifecycle.installed(config := load(only_places=True))
    await lifecycle.stop(config)
    _print_status(config)


@service.command("restart")
async def restart() -> None:
    """Restart the supervisor, without interrupting its runs.

    \b
      meerkat service restart
    """
    async with spinner(STARTING):
        await lifecycle.restart(config := load())
    _print_status(config)


@service.command("status")
def status() -> int:
    """Say whether the service is installed, loaded, healthy and up to date.

    Exits 1 unless the service is healthy.

    \b
      meerkat service status
    """
    return EXIT_OK if _print_status(load(only_places=True)) else EXIT_FAILURE


@service.command("render")
@_scheduler_option
def render(scheduler: str | None) -> None:
    """Print the service's unit file or crontab entry, without installing it.

    \b
      meerkat service render --scheduler systemd
    """
    config = load(writes=False, warn=False)
    deployment = Deployment.from_here(config, _scheduler(config, scheduler))
    unit = deployment.manager(config).render(deployment.service(config))
    result({"scheduler": deployment.scheduler, "unit": unit}, unit.removesuffix("\n"))


def _under(scheduler: str) -> str:
    return "without a service manager" if scheduler == "none" else f"under {scheduler}"


def _print_status(config: Config) -> bool:
    """Print the service's status, and return whether it is healthy."""
    seen = lifecycle.status(config)
    under = _under(seen["scheduler"])
    if not seen["installed"]:
        words = "The service is not installed. Install it with: meerkat service install"
    elif not seen["loaded"]:
        words = f"The service is installed {under}, but stopped. Start it with: meerkat service start"
    elif not seen["healthy"]:
        words = f"The service is loaded {under}, but not healthy. See why in {config.log_file.parent}"
    else:
        words = f"The service is running {under}, and is healthy (pid {seen['pid']})."
    if seen["out_of_date"]:
        words += "\nThe service is out of date for this Meerkat. Update it with: meerkat service install"
    result(seen, "\n".join([words, *(f"Warning: {warning}" for warning in seen["warnings"])]))
    return bool(seen["healthy"])
