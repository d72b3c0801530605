"""``add``."""

from pathlib import Path
from typing import Any

import click

from supervisor.cli.base import Command, load, remark, result, warn_if_no_supervisor
from supervisor.cli.commands.cards.options import attach_option, card_as_json, card_options, draft_from, place_options
from supervisor.cli.commands.setup.project import describe_registration, print_limits
from supervisor.cli.completion import kinds
from supervisor.foundation.errors import UsageError
from supervisor.loop.limits.caveats import caveats_for
from supervisor.operations.adding import queue_cards, rival_drafts
from supervisor.operations.projects import Registered, current_folder
from supervisor.operations.upstream import base_behind


@click.command(cls=Command)
@click.argument("title")
@card_options
@place_options
@attach_option
@click.option("--research", flag_value="yes", default=None, help="Ask for an answer, and not for a change.")
@click.option(
    "--try",
    "tries",
    metavar="KIND[:MODEL]",
    multiple=True,
    shell_complete=kinds,
    help="Give the task to this agent too, and pick one result. Repeatable.",
)
async def add(
    files: tuple[Path, ...],
    tries: tuple[str, ...],
    role: str | None,
    after: tuple[str, ...],
    folder: Path | None,
    project: str | None,
    **fields: Any,
) -> None:
    """Queue a card, and print its identifier.

    \b
      meerkat add "Fix the flaky login test" --verify "pytest tests/test_login.py"
      meerkat add "Document the new flag" --after SHOP-0001
      meerkat add "Format everything" --run "ruff format ."
      meerkat add "Fix this layout" --attach screenshot.png --try claude --try codex
      meerkat add "Why is the export slow?" --research
    """
    config = load()
    draft = draft_from(config.kinds, **{**fields, "accept": fields["accept"] or "human"})
    if draft.script is not None and not draft.script.strip():
        raise UsageError("--run is empty. Give it a script, or leave it out to have an agent do the card.")
    drafts = rival_drafts(draft, tries)
    if folder is None and project is None:
        folder = current_folder()

    def announce(found: Registered) -> None:
        remark(describe_registration(found))
        print_limits(config)

    cards, found = await queue_cards(
        config, drafts, files=files, folder=folder, project=project, role=role, after=after, on_registered=announce
    )
    rows = list(map(card_as_json, cards))
    result({**rows[0], **({"cards": rows} if tries else {})}, "\n".join(card.identifier for card in cards))
    for caveat in caveats_for(config, [(each.kind, each.model) for each in drafts if not each.script]):
        remark(f"Warning: {caveat}")
    if found.project and (behind := await base_behind(found.project)):
        remark(f"Warning: {behind}")
    warn_if_no_supervisor(config, only_if_service=not found.is_new)
