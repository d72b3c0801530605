"""``stack``."""

import json
import os
import sys
from pathlib import Path

import click

from supervisor.cli.base import DIR, FILE, Command, result, wants_json
from supervisor.cli.output.stack import render_report
from supervisor.cli.output.terminal import drawn_for
from supervisor.foundation.errors import UsageError
from supervisor.stack.catalog.acquiring import acquire
from supervisor.stack.proposal import Proposer
from supervisor.stack.traversal.reading import survey

MAX_TEXT_LENGTH = 10_000


@click.command(cls=Command)
@click.argument("folder", required=False, type=Path, **{**DIR, "metavar": "[DIR]"})
@click.option(
    "--catalog",
    **FILE,
    type=Path,
    help="The skill catalog: a JSON file or a marketplace checkout. Default: search for one.",
)
@click.option(
    "--agents",
    **FILE,
    type=Path,
    help="A JSON file that lists the agents. Default: those named in the catalog's stacks.",
)
@click.option(
    "--preload",
    **FILE,
    type=Path,
    help="A JSON file that says which skills to preload. Default: load every skill on demand.",
)
@click.option("--describe", metavar="TEXT", help="Name the libraries yourself, instead of reading a repository.")
@click.option("--intent", metavar="TEXT", help="Say what you want to build, and get stacks to pick from.")
@click.option("--pick", metavar="ID", help="Propose the catalog's stack with this ID.")
@click.option(
    "--seed-version",
    type=click.Choice((5, 6)),
    default=5,
    help="The payload's version. Newer releases of agents-inc need 6. Default: 5.",
)
@click.option(
    "--payload",
    "only_payload",
    is_flag=True,
    help="Print only the JSON for agents-inc on stdout, and the report on stderr.",
)
def stack(
    folder: Path | None,
    catalog: Path | None,
    agents: Path | None,
    preload: Path | None,
    describe: str | None,
    intent: str | None,
    pick: str | None,
    seed_version: int,
    only_payload: bool,
) -> None:
    """Propose the skills that a repository's agents need. This changes nothing.

    \b
      meerkat stack --catalog catalog.json
      meerkat stack --describe "React, Hono and Drizzle"
      meerkat stack --intent "a SaaS with billing"
      meerkat stack ~/shop --payload | agents-inc share --stdin
    """
    texts = {"--describe": describe, "--intent": intent, "--pick": pick}
    for flag, text in texts.items():
        if text is not None and folder:
            raise UsageError(f"{flag} takes the place of a repository. Leave out either it or {folder}.")
        if text is not None and not 0 < len(text.strip()) <= MAX_TEXT_LENGTH:
            raise UsageError(f"{flag} must have from 1 to {MAX_TEXT_LENGTH:,} characters.")
    if only_payload and intent and not pick:
        raise UsageError("An intent has no payload until you choose a stack. Leave out --payload, then add --pick ID.")
    proposer = Proposer(acquire(catalog, agents, preload, os.environ), seed_version)
    if intent or pick:
        payload, report = proposer.from_intent(intent or "", pick, describe or "")
    elif describe:
        payload, report = proposer.from_description(describe)
    else:
        payload, report = proposer.from_repository(survey(folder or Path.cwd()))
    options = {"--catalog": catalog, "--agents": agents, "--preload": preload, **texts}
    options["--seed-version"] = None if seed_version == 5 else str(seed_version)
    command = ["meerkat", "stack", *([str(folder)] if folder else [])]
    command += [str(word) for flag, value in options.items() if value for word in (flag, value)]
    if not only_payload:
        return result({"payload": payload, "report": vars(report)}, lambda: render_report(report, command))
    remarks = json.dumps(vars(report)) if wants_json() else drawn_for(sys.stderr, render_report(report, command))
    click.echo(remarks, err=True)
    return click.echo(json.dumps(payload, indent=2))
