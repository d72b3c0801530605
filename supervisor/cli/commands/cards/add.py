"""``add``."""

from pathlib import Path
from typing import Any

import click

from supervisor.cli.base import Command, load, remark, result, warn_if_no_supervisor
from supervisor.cli.commands.cards.options import card_as_json, card_options, draft_from, place_options
from supervisor.cli.commands.setup.project import describe_registration, print_limits
from supervisor.foundation.errors import UsageError
from supervisor.loop.limits.caveats import caveats_for
from supervisor.operations.adding import queue_card
from supervisor.operations.projects import Registered, current_folder
from supervisor.operations.upstream import base_behind


@click.command(cls=Command)
@click.argument("title")
@card_options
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
    draft = draft_from(**{**fields, "accept": fields["accept"] or "human"})
    if draft.script is not None and not draft.script.strip():
        raise UsageError("--run is empty. Give it a script, or leave it out to have an agent do the card.")
    config = load()
    if folder is None and project is None:
        folder = current_folder()

    def announce(found: Registered) -> None:
        remark(describe_registration(found))
        print_limits(config)

    card, found = await queue_card(
        config, draft, folder=folder, project=project, role=role, after=after, on_registered=announce
    )
    result(card_as_json(card), card.identifier)
    for caveat in caveats_for(config, [] if draft.script else [(draft.kind, draft.model)]):
        remark(f"Warning: {caveat}")
    if found.project and (behind := await base_behind(found.project)):
        remark(f"Warning: {behind}")
    warn_if_no_supervisor(config, only_if_service=not found.is_new)
