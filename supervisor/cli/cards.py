"""``add``, ``edit``, ``cancel`` and ``retry``."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from supervisor.cli.absence import point_out_no_supervisor
from supervisor.cli.completing import OPEN_STATUSES, cards_in, known_projects
from supervisor.cli.frame import DIR, FILE, Command, complain, load, option_group, remark, result
from supervisor.foundation.errors import EXIT_FAILURE, EXIT_OK, MeerkatError, UsageError
from supervisor.foundation.vocabulary import ACCEPTANCE_MODES, AGENT_KINDS, PRIORITIES, Status

if TYPE_CHECKING:
    from loopstate.store import Store
    from supervisor.foundation.card import Card
    from supervisor.foundation.config import Config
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
_card_options = option_group(
    click.option("--body", metavar="TEXT", help="The description."),
    click.option("--body-file", **FILE, help="Read the description from a file, or - for stdin."),
    click.option("--run", "script", metavar="SCRIPT", help="Run this with sh, in place of an agent."),
    work_options,
)


def _draft(body: str | None, body_file: str | None, **fields: Any) -> "Draft":
    from supervisor.foundation.text import decode
    from supervisor.foundation.userfile import MAX_FILE_BYTES, read_users_file
    from supervisor.operations.cards import Draft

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


def _about(card: "Card") -> dict[str, str]:
    return {"identifier": card.identifier, "title": card.title, "status": card.status, "project": card.project}


@click.command(cls=Command)
@click.argument("title")
@_card_options
@place_options
async def add(
    role: str | None, after: tuple[str, ...], folder: Path | None, project: str | None, **fields: Any
) -> None:
    """Queue a card, and print its identifier.

    \b
      meerkat add "Fix the flaky login test" --verify "pytest tests/test_login.py"
      meerkat add "Document the new flag" --after SHOP-0001
      meerkat add "Format everything" --run "ruff format ."
    """
    from supervisor.cli.projects import describe_registration, point_out_limits
    from supervisor.operations.adding import queue_card
    from supervisor.operations.projects import Registered, current_folder

    draft = _draft(**{**fields, "accept": fields["accept"] or "human"})
    if draft.script is not None and not draft.script.strip():
        raise UsageError("--run is empty. Give it a script, or leave it out to have an agent do the card.")
    config = load()
    if folder is None and project is None:
        folder = current_folder()

    def announce(found: Registered) -> None:
        remark(describe_registration(found))
        point_out_limits(config)

    card, found = await queue_card(
        config, draft, folder=folder, project=project, role=role, after=after, on_registered=announce
    )
    result(_about(card), card.identifier)
    point_out_no_supervisor(config, only_a_service=not found.is_new)


@click.command(cls=Command)
@click.argument("card", shell_complete=cards_in(*OPEN_STATUSES))
@click.option("--title", metavar="TEXT")
@_card_options
async def edit(card: str, **fields: Any) -> None:
    """Change a card. An empty --verify, --model or --run removes it; a --criterion is added.

    \b
      meerkat edit SHOP-0001 --priority urgent
      meerkat edit SHOP-0001 --verify "make test" --criterion "No new dependency"
    """
    from supervisor.operations.cards import edit_card
    from supervisor.operations.connection import connect

    draft = _draft(**fields)
    async with connect(load()) as board:
        edited = await edit_card(board, card, draft)
    result(_about(edited), edited.identifier)
    if edited.status == Status.IN_PROGRESS:
        remark("It is running as it was. For the change to count, cancel it and then retry it.")
    elif edited.status == Status.BLOCKED:
        remark(f"Queue it again with: meerkat retry {edited.identifier}")


@click.command(cls=Command)
@click.argument("cards", nargs=-1, required=True, shell_complete=cards_in(*OPEN_STATUSES))
async def cancel(cards: tuple[str, ...]) -> int:
    """Cancel cards and stop their runs. Their branches and worktrees stay.

    \b
      meerkat cancel SHOP-0001 SHOP-0002
    """
    from supervisor.operations.steering import cancel_card

    return await _steer(cancel_card, cards, "cancelled")


@click.command(cls=Command)
@click.argument(
    "cards", nargs=-1, required=True, shell_complete=cards_in(Status.BLOCKED, Status.BACKLOG, Status.CANCELED)
)
async def retry(cards: tuple[str, ...]) -> int:
    """Queue blocked or cancelled cards again. They go on from the work that they have.

    \b
      meerkat retry SHOP-0001
    """
    from supervisor.operations.steering import retry_card

    return await _steer(retry_card, cards, "queued")


async def for_each_card(
    action: Callable[..., Awaitable["Card"]], config: "Config", store: "Store", refs: Sequence[str]
) -> list["Card"]:
    """The cards for which it worked. One bad card does not stop the others."""
    from supervisor.operations.connection import connect

    cards = []
    async with connect(config) as board:
        for ref in refs:
            try:
                cards.append(await action(config, store, board, ref))
            except MeerkatError as error:
                complain(error)
    return cards


async def _steer(action: Callable[..., Awaitable["Card"]], refs: tuple[str, ...], done: str) -> int:
    from loopstate.store import open_store

    config = load()
    with open_store(config.state) as store:
        steered = await for_each_card(action, config, store, refs)
    result({"cards": list(map(_about, steered))}, "\n".join(f"{card.identifier} {done}" for card in steered))
    return EXIT_OK if len(steered) == len(refs) else EXIT_FAILURE
