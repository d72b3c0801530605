"""``meerkat detect``. It never loads the settings, so that it works when they are broken."""

import os
from typing import Any

import click

from supervisor.cli.base import DIR, FILE, Command, given, result
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK
from supervisor.foundation.vocabulary import AGENT_KINDS
from supervisor.probes.detect.checklist import checklist
from supervisor.probes.detect.report import survey
from supervisor.probes.detect.request import Request


class _WithOwnKinds(Command):
    """Its own ``--actor-kind`` takes the place of the global one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params = [each for each in self.params if each.expose_value or each.name != "actor_kind"]


@click.command(cls=_WithOwnKinds)
@click.option("--actor-kind", type=click.Choice([*AGENT_KINDS, "openclaw", "all"]), help="The kind to report on.")
@click.option("--project", **DIR, help="The project to look at. Default: this folder.")
@click.option("--checkout", **DIR, help="A checkout of TaskPanel.")
@click.option("--taskctl", **FILE, help="The taskctl to try first.")
@click.option("--roles-dir", **DIR, help="A folder of role skills, in place of the agents' own.")
@click.option("--timeout-ms", type=int, default=1000, metavar="N", help="How long the board may take. Default: 1000.")
@click.option("--no-network", is_flag=True, help="Do not ask the board whether it is up.")
@click.option("--fail-on-missing", is_flag=True, help="Exit 1 if any part of a full TaskPanel setup is missing.")
def detect(fail_on_missing: bool, **options: Any) -> int:
    """Show what is installed and running here. It changes nothing.

    \b
      meerkat detect
      meerkat detect --actor-kind all --no-network --json
    """
    flags = given() | {name: value for name, value in options.items() if value is not None}
    flags.pop("json", None)
    report = survey(Request(os.environ, **flags))
    result(report, lambda: checklist(report))
    return EXIT_FAILURE if fail_on_missing and report["missing"] else EXIT_OK
