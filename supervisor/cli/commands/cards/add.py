"""``add`` and ``plan``."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from loopstate.store import open_store
from supervisor.cli.base import Command, load, remark, result, warn_if_no_supervisor
from supervisor.cli.commands.cards.options import (
    attach_option,
    card_as_json,
    card_options,
    draft_from,
    place_options,
    project_options,
)
from supervisor.cli.commands.cards.schedule import local_time
from supervisor.cli.commands.setup.project import print_limits
from supervisor.cli.completion import kind_option, kinds
from supervisor.foundation.card import PLAN, Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import UsageError
from supervisor.foundation.recurrence import times_after
from supervisor.foundation.text import one_line
from supervisor.foundation.vocabulary import Json
from supervisor.loop.limits.caveats import caveats_for
from supervisor.operations.adding import queue_cards, rival_drafts
from supervisor.operations.cards import Draft
from supervisor.operations.project_text import describe_registration
from supervisor.operations.projects import Registered, current_folder
from supervisor.operations.schedules import start_schedule
from supervisor.operations.upstream import base_behind

GOAL_IN_TITLE = 200  # characters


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
@click.option("--every", metavar="WHEN", help="Queue it again this often: a span such as 7d, or a cron expression.")
async def add(
    every: str | None,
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
      meerkat add "Update the dependencies" --every "0 3 * * 1"
    """
    config = load()
    draft = draft_from(config.kinds, **{**fields, "accept": fields["accept"] or "human"})
    if draft.script is not None and not draft.script.strip():
        raise UsageError("--run is empty. Give it a script, or leave it out to have an agent do the card.")
    drafts = rival_drafts(draft, tries)
    if every is not None:
        if tries or after or files:
            raise UsageError("A card that recurs stands alone, so --every does not go with --try, --after or --attach.")
        next(times_after(every, time.time(), time.time()))
    cards = await _queue(config, drafts, folder, project, role=role, after=after, files=files, recurs=bool(every))
    shown: Json = {**card_as_json(cards[0]), **({"cards": list(map(card_as_json, cards))} if tries else {})}
    if every:
        with open_store(config.state) as store:
            shown["schedule"] = start_schedule(config, store, cards[0], draft, every)
        remark(f"It is queued now, and again on {', '.join(map(local_time, shown['schedule']['next']))}, and so on.")
    result(shown, "\n".join(card.identifier for card in cards))


@click.command(cls=Command)
@click.argument("goal")
@click.option("--go", is_flag=True, help="Queue the plan's cards unseen. Each still lands only when you accept it.")
@kind_option("The agent that makes the plan.")
@click.option("--model", metavar="NAME", help="Its model.")
@attach_option
@project_options
async def plan(
    goal: str,
    go: bool,
    kind: str | None,
    model: str | None,
    files: tuple[Path, ...],
    folder: Path | None,
    project: str | None,
) -> None:
    """Have an agent propose the cards for a goal.

    `meerkat show` prints the plan, `reject` has it revised, and `accept` queues its cards.

    \b
      meerkat plan "Let users export their orders as CSV"
      meerkat plan "Move from unittest to pytest" --go
    """
    config, title = load(), one_line(goal, GOAL_IN_TITLE)
    body, accept = None if title == goal.strip() else goal, "off" if go else "human"
    draft = Draft(title, body, kind=kind, model=model, accept=accept, research=PLAN, known_kinds=config.kinds)
    [card] = await _queue(config, [draft], folder, project, files=files)
    result(card_as_json(card), card.identifier)


async def _queue(
    config: Config, drafts: Sequence[Draft], folder: Path | None, project: str | None, **more: Any
) -> list[Card]:
    def announce(found: Registered) -> None:
        remark(describe_registration(found))
        print_limits(config)

    folder = current_folder() if folder is None and project is None else folder
    cards, found = await queue_cards(config, drafts, folder=folder, project=project, on_registered=announce, **more)
    for caveat in caveats_for(config, [(each.kind, each.model) for each in drafts if not each.script]):
        remark(f"Warning: {caveat}")
    if found.project and (behind := await base_behind(found.project)):
        remark(f"Warning: {behind}")
    warn_if_no_supervisor(config, only_if_service=not found.is_new)
    return cards
