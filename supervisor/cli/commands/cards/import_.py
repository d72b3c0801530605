"""``import``."""

import os
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from supervisor.cli.base import FILE, Command, load, remark, result, warn_if_no_supervisor
from supervisor.cli.commands.cards.options import place_options, work_options
from supervisor.cli.commands.setup.project import print_limits
from supervisor.cli.output.progress import spinner
from supervisor.cli.output.style import Line
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.kind_names import unknown_kind
from supervisor.foundation.text import count, decode, one_line
from supervisor.foundation.userfile import read_users_file
from supervisor.foundation.vocabulary import Json
from supervisor.loop.limits.caveats import caveats_for
from supervisor.operations.importing.applying import import_rows
from supervisor.operations.importing.foreign.adapters import read_folder
from supervisor.operations.importing.foreign.items import FINISHED
from supervisor.operations.importing.formats import read_cards
from supervisor.operations.importing.plan import Planned
from supervisor.operations.importing.progress import Progress
from supervisor.operations.importing.rows import Reading, describe, gather
from supervisor.operations.project_text import describe_proposal, describe_registration

MAX_FILE_BYTES = 4 * 1024 * 1024
FORMATS = ("markdown", "checklist", "headings", "csv", "tsv", "json", "jsonl")
_DETAILS = ("project", "after", "priority", "kind", "role", "model", "accept", "run", "verify", "criteria", "body")


@click.command("import", cls=Command)
@click.argument("file", **FILE)
@click.option("--dry-run", is_flag=True, help="Check the file and show its cards, but change nothing.")
@click.option("--in-order", is_flag=True, help="Make each card follow the one before it in its project.")
@click.option(
    "--format",
    "forced",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="Read the file in this format of Meerkat's own. Default: detected from the content.",
)
@place_options
@work_options
async def import_cards(
    file: str, dry_run: bool, in_order: bool, forced: str | None, folder: Path | None, **options: Any
) -> None:
    """Queue many cards from Markdown, CSV or JSON. FILE may be - for stdin.

    The plans of spec-kit, Kiro, OpenSpec, Backlog.md (a task or its folder), Task Master, Ralph and beads are read too,
    as are a TODO.md and the exports of Jira, Linear and Trello.

    If any card is invalid, no card is added. A card that was imported before is not added again. Options such as
    --priority are defaults for the cards that do not set their own.

    \b
    In Markdown, each checkbox or each heading is a card:
      - [ ] Add CSV export
        verify: pytest tests/test_export.py
        Write a header row first.
      - [ ] Document the export
        after: Add CSV export

    Fields, columns and keys: title, body, id, after, dir, project, kind, role, model, priority, criteria, verify,
    accept, run.

    \b
      meerkat import plan.md --dry-run
      meerkat import cards.csv --dir ~/shop --priority low
      gh issue list --json number,title,body,labels | meerkat import -
    """
    reading = _reading(file, forced)
    options["dir"] = folder and os.path.abspath(os.path.expanduser(folder))
    lists = {name: given if isinstance(given, tuple) else [given or ""] for name, given in options.items()}
    defaults = gather((name, text) for name, texts in lists.items() for text in texts)
    base = Path(file).absolute().parent if file != "-" and Path(file).is_file() else Path.cwd()
    config, notes = load(writes=not dry_run), describe(reading.notes)
    if options["kind"] and options["kind"] not in config.kinds:
        raise unknown_kind(options["kind"], config.kinds)
    if reading.tool:
        remark(f"Read as a plan from {reading.tool}.")
    for note in notes:
        remark(f"Note: {note}")
    progress = Progress()

    async def current_step() -> Line:
        return (progress.text,)

    async with spinner(progress.text, current_step):
        plan = await import_rows(
            config,
            reading,
            defaults,
            base,
            dry_run=dry_run,
            on_registered=lambda new: remark(describe_registration(new)),
            progress=progress,
            in_order=in_order,
        )
    cards, ticked = list(map(_as_json, plan)), len(reading.rows) - len(plan)
    added = sum(each.is_new for each in plan)
    if in_order and added < len(plan):
        notes.append(
            "Cards that were imported before get no new order. Give them one with: meerkat edit CARD --after CARD"
        )
        remark(f"Note: {notes[-1]}")
    elif reading.wants_order and added and not in_order:
        how = "give --in-order" if dry_run else "import with --in-order, or use: meerkat edit CARD --after CARD"
        notes.append(f"The cards are numbered, but none waits for another. To work them one by one, {how}.")
        remark(f"Note: {notes[-1]}")
    projects = {each.project.board_id: each.project for each in plan if each.is_new and each.project.is_new}
    entries = {name: new.entry for name, new in projects.items()}
    left_out = Counter(each.why for each in reading.left_out)
    counts = {"dry_run": dry_run, "added": added, "ticked": ticked + left_out[FINISHED]}
    foreign = {"tool": reading.tool, "left_out": list(map(vars, reading.left_out))}
    result(
        {**counts, "cards": cards, "new_projects": entries, "notes": notes, **foreign},
        "\n".join(_describe(card, dry_run) for card in cards),
    )
    if dry_run:
        for new in projects.values():
            remark(await describe_proposal(new))
    elif projects:
        print_limits(config)
    agents = {(each.draft.kind, each.draft.model) for each in plan if each.is_new and not each.draft.script}
    for caveat in caveats_for(config, agents):
        remark(f"Warning: {caveat}")
    skipped = {"imported before": len(plan) - added, "marked as done": ticked}
    skipped |= {f"left out as {why}": number for why, number in left_out.items()}
    rest = "".join(f" {number} {why}." for why, number in skipped.items() if number)
    remark(f"{'Would add' if dry_run else 'Added'} {count(added, 'card')}.{rest}")
    if any(each.is_edited for each in plan):
        remark("An import changes no existing card. Use meerkat edit, or give the row a new title to add another card.")
    if added and not dry_run:
        warn_if_no_supervisor(config)


def _reading(file: str, forced: str | None) -> Reading:
    path = Path(file)
    if file == "-" or not os.path.isdir(path):
        return read_cards(
            _read(file), path.suffix, forced, _shown(path) if file != "-" and os.path.isfile(path) else ""
        )
    if forced:
        raise UsageError(f"{file} is a folder, which is read as tasks of Backlog.md. Leave out --format.")
    # By number, so that task-10 follows task-9.
    tasks = sorted(path.glob("*.md"), key=lambda task: re.sub(r"\d+", lambda digits: digits[0].zfill(12), task.name))
    return read_folder(((task.name, _read(str(task))) for task in tasks if task.is_file()), _shown(path))


def _shown(plan: Path) -> str:
    """The plan's path from the top of its repository, which holds in a card's worktree too. Else its full path."""
    plan = plan.resolve()
    top = next((folder for folder in (plan, *plan.parents) if os.path.exists(folder / ".git")), None)
    return str(plan.relative_to(top) if top else plan)


def _read(file: str) -> str:
    if file != "-":
        if (text := read_users_file(Path(file), MAX_FILE_BYTES, may_be_pipe=True)) is None:
            raise MeerkatError(f"There is no file {file}. Check the path, or give - to read standard input.")
        return text
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("- reads standard input, and nothing is piped to it. Pipe the cards in, or name a file.")
    if len(raw := sys.stdin.buffer.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise MeerkatError(f"The input is larger than the limit of {MAX_FILE_BYTES // 1024} KiB. Import it in parts.")
    return decode(raw)


def _as_json(each: Planned) -> Json:
    card, draft = each.card, each.draft
    unchanged = "edited" if each.is_edited else "unchanged"
    return {
        "line": each.row.line,
        "issue": each.row.issue,
        "item": (each.row.origin and each.row.origin.id) or None,
        "outcome": "added" if each.is_new else "completed" if each.is_half_made else unchanged,
        "identifier": card and card.identifier,
        "status": card and card.status,
        "project": each.project.board_id,
        **{name: getattr(draft, name) for name in ("title", "body", "priority", "kind", "model", "accept")},
        "role": each.row.text("role") or None,
        "run": draft.script,
        "verify": list(draft.verify),
        "criteria": list(draft.criteria),
        "after": each.after_names,
    }


def _describe(card: Json, dry_run: bool) -> str:
    place = f"issue #{card['issue']}" if card["issue"] else f"line {card['line']}"
    if card["item"] and not card["title"].startswith(card["item"]):
        place = card["item"]
    outcome = {
        "added": "",
        "completed": "  (left unfinished by an earlier import)",
        "unchanged": f"  (imported before; {card['status']})",
        "edited": f"  (imported before; {card['status']}; {place} differs from it)",
    }[card["outcome"]]
    lines = [f"{card['identifier'] or place}  {one_line(card['title'])}{outcome}"]
    for name in _DETAILS if dry_run and card["outcome"] == "added" else ():
        for value in card[name] if isinstance(card[name], list) else [card[name]]:
            if value and (name, value) != ("accept", "human"):
                # Never shorten a command: the dry run is where the user sees what would be run.
                text = one_line(value, 100) if name == "body" else value.replace("\n", "\n" + " " * 14)
                lines.append(f"    {name:<10}{text}")
    return "\n".join(lines)
