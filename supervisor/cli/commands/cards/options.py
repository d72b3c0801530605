"""The options that describe a card, which ``add``, ``edit`` and ``import`` share."""

import sys
from pathlib import Path
from typing import Any

import click

from supervisor.cli.base import DIR, FILE, option_group
from supervisor.cli.completion import cards_in, known_projects
from supervisor.foundation.card import Card
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.text import decode
from supervisor.foundation.userfile import MAX_FILE_BYTES, read_users_file
from supervisor.foundation.vocabulary import ACCEPTANCE_MODES, AGENT_KINDS, PRIORITIES
from supervisor.operations.cards import Draft

work_options = option_group(
    click.option("--criterion", "criteria", metavar="TEXT", multiple=True, help="What must hold. Repeatable."),
    click.option("--verify", metavar="CMD", multiple=True, help="A check, in place of the project's. Repeatable."),
    click.option("--priority", type=click.Choice(PRIORITIES, case_sensitive=False)),
    click.option("--kind", type=click.Choice(AGENT_KINDS, case_sensitive=False), help="The agent to use."),
    click.option("--model", metavar="NAME", help="The model, as that agent names it."),
    click.option("--accept", type=click.Choice(ACCEPTANCE_MODES), help="Who may close it. Default: human."),
)
place_options = option_group(
    click.option("--role", metavar="NAME", help="The role skill that does it. Default: the built-in worker."),
    click.option(
        "--after",
        metavar="CARD",
        multiple=True,
        shell_complete=cards_in(),
        help="Build on this card's checked work. Repeatable.",
    ),
    click.option("--dir", "folder", **DIR, type=Path, help="The repository or folder. Default: this one."),
    click.option(
        "--project",
        metavar="NAME",
        shell_complete=known_projects,
        help="A project that is already known, in place of --dir.",
    ),
)
card_options = option_group(
    click.option("--body", metavar="TEXT", help="The description."),
    click.option("--body-file", **FILE, help="Read the description from a file, or - for stdin."),
    click.option("--run", "script", metavar="SCRIPT", help="Run this with sh, in place of an agent."),
    work_options,
)


def draft_from(body: str | None, body_file: str | None, **fields: Any) -> Draft:
    if body_file is not None:
        if body is not None:
            raise UsageError("Give either --body or --body-file.")
        is_stdin = body_file == "-"
        body = (
            decode(sys.stdin.buffer.read(2 * MAX_FILE_BYTES))
            if is_stdin
            else read_users_file(Path(body_file), may_be_pipe=True)
        )
        if body is None:
            raise MeerkatError(f"--body-file names {body_file}, which does not exist. Check the path.")
        body = body.replace("\r\n", "\n")
    return Draft(body=body, **fields)


def card_as_json(card: Card) -> dict[str, str]:
    return {"identifier": card.identifier, "title": card.title, "status": card.status, "project": card.project}
