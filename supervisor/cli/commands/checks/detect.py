"""``detect``. This command never loads the settings, so it works even when they are broken."""

import os
from typing import Any

import click

from supervisor.cli.base import DIR, FILE, Command, given_flags, result
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK
from supervisor.foundation.vocabulary import AGENT_KINDS
from supervisor.probes.detect.checklist import checklist
from supervisor.probes.detect.report import survey
from supervisor.probes.detect.request import Request


class _WithOwnActorKind(Command):
    """A command whose own ``--actor-kind`` option, which has more choices, replaces the global flag."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params = [each for each in self.params if each.expose_value or each.name != "actor_kind"]


@click.command(cls=_WithOwnActorKind)
@click.option("--actor-kind", type=click.Choice([*AGENT_KINDS, "openclaw", "all"]), help="The agent to report on.")
@click.option("--project", **DIR, help="The project to look at. Default: this folder.")
@click.option("--checkout", **DIR, help="Look for TaskPanel in this checkout first.")
@click.option("--taskctl", **FILE, help="The taskctl to try first.")
@click.option("--roles-dir", **DIR, help="Read role skills from here instead of the agents' own folders.")
@click.option(
    "--timeout-ms", type=int, default=1000, metavar="N", help="Milliseconds to wait for the board. Default: 1000."
)
@click.option("--no-network", is_flag=True, help="Do not ask the board whether it is up.")
@click.option("--fail-on-missing", is_flag=True, help="Exit 1 if any part of a full TaskPanel setup is missing.")
def detect(fail_on_missing: bool, **options: Any) -> int:
    """Show what is installed and running here. This changes nothing.

    \b
      meerkat detect
      meerkat detect --actor-kind all --no-network --json
    """
    flags = given_flags() | {name: value for name, value in options.items() if value is not None}
    flags.pop("json", None)
    report = survey(Request(os.environ, **flags))
    result(report, lambda: checklist(report))
    return EXIT_FAILURE if fail_on_missing and report["missing"] else EXIT_OK
