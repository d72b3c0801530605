"""The options that describe a card, which ``add``, ``edit`` and ``import`` share."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click

from supervisor.cli.base import DIR, FILE, option_group
from supervisor.cli.completion import cards_in, kind_option, known_projects
from supervisor.foundation.card import Card
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.text import decode
from supervisor.foundation.userfile import MAX_FILE_BYTES, read_users_file
from supervisor.foundation.vocabulary import ACCEPTANCE_MODES, PRIORITIES
from supervisor.operations.cards import Draft

work_options = option_group(
    click.option(
        "--criterion",
        "criteria",
        metavar="TEXT",
        multiple=True,
        help="A condition that the work must meet. Repeatable.",
    ),
    click.option(
        "--verify",
        metavar="CMD",
        multiple=True,
        help="Check the work with this command instead of the project's checks. Repeatable.",
    ),
    click.option(
        "--priority",
        type=click.Choice(PRIORITIES, case_sensitive=False),
        help="Cards of a higher priority start first.",
    ),
    kind_option("The agent to use, which may also be one of your own."),
    click.option("--model", metavar="NAME", help="The model to use, by the name that the agent knows."),
    click.option(
        "--accept",
        type=click.Choice(ACCEPTANCE_MODES),
        help="When the work is merged. human (the default): when you run `meerkat accept`. "
        "auto: when the reviewing agent approves. off: as soon as the checks pass, with no review.",
    ),
)
attach_option = click.option(
    "--attach", "files", **FILE, type=Path, multiple=True, help="Give the agent a copy of this file. Repeatable."
)
after_option = click.option(
    "--after",
    metavar="CARD",
    multiple=True,
    shell_complete=cards_in(),
    help="Start once CARD has passed its checks, and build on its work. Repeatable.",
)
project_options = option_group(
    click.option(
        "--dir", "folder", **DIR, type=Path, help="The repository or folder to work in. Default: the current one."
    ),
    click.option(
        "--project",
        metavar="NAME",
        shell_complete=known_projects,
        help="Work in this registered project, instead of giving --dir.",
    ),
)
place_options = option_group(
    click.option("--role", metavar="NAME", help="Give the card to this role skill. Default: the built-in worker."),
    after_option,
    project_options,
)
card_options = option_group(
    click.option("--body", metavar="TEXT", help="The card's description."),
    click.option("--body-file", **FILE, help="Read the description from a file, or - for stdin."),
    click.option("--run", "script", metavar="SCRIPT", help="Run this script with sh instead of an agent."),
    click.option(
        "--sandbox",
        flag_value="yes",
        default=None,
        help="Confine this card whatever SANDBOX says. A script is otherwise never confined.",
    ),
    work_options,
)


def draft_from(kinds: Collection[str], body: str | None, body_file: str | None, **fields: Any) -> Draft:
    """Build a draft card from the values of ``card_options``, reading --body-file if it is given."""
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
    return Draft(body=body, known_kinds=kinds, **fields)


def card_as_json(card: Card) -> dict[str, str]:
    return {"identifier": card.identifier, "title": card.title, "status": card.status, "project": card.project}
