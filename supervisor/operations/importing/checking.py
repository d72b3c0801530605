"""Checking a whole file against the disk and the board. It only reads."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.projects import read_projects
from supervisor.foundation.transport.client import BoardClient
from supervisor.operations.cards import assignee_for
from supervisor.operations.importing.entries import draft_of
from supervisor.operations.importing.plan import Planned, find_imported
from supervisor.operations.importing.predecessors import resolve_predecessors, too_long_chains
from supervisor.operations.importing.progress import Progress
from supervisor.operations.importing.rows import BadFile, Problem, Reading, Row, blaming
from supervisor.operations.projects import Registered, current_folder, locate_project


async def check(
    config: Config, board: BoardClient | None, reading: Reading, base: Path, progress: Progress, in_order: bool = False
) -> list[Planned]:
    """What to do for each row that is not ticked. With no ``board``, there is none yet, and so no card on it."""
    rows, problems = reading.rows, list(reading.problems)
    projects = await _locate_projects(config, board, rows, base, problems)
    assignee, plan = cache(partial(assignee_for, config)), dict[int, Planned]()
    for index, row in enumerate(rows):
        if row.is_ticked:
            continue
        draft, worker = None, ""
        with blaming([row], problems):
            draft = draft_of(row, config.kinds)
        with blaming([row], problems):
            worker = assignee(row.text("role") or None)
        if draft and index in projects:
            plan[index] = Planned(row, draft, worker, projects[index])
    await resolve_predecessors(board, rows, projects, plan, problems, in_order)
    planned = list(plan.values())
    await find_imported(board, planned, problems, progress)
    if board and not problems and not board.address.health.get("board_id"):
        problems += await too_long_chains(board, planned)
    if problems:
        raise BadFile(problems)
    return planned


async def _locate_projects(
    config: Config, board: BoardClient | None, rows: Sequence[Row], base: Path, problems: list[Problem]
) -> dict[int, Registered]:
    known, on_board = read_projects(config.projects_file), await board.projects() if board else []
    places: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        if not row.is_ticked:
            places[row.text("dir"), row.text("project")].append(index)
    located, first_seen = dict[int, Registered](), dict[str, Registered]()
    # A folder that comes with a name goes first, since other rows may give only one of the two.
    for folder, name in sorted(places, key=lambda place: (not all(place), not place[0] and bool(place[1]))):
        with blaming([rows[index] for index in places[folder, name]], problems):
            found = await locate_project(known, on_board, _folder(folder, name, base), name or None)
            if found.is_new and found.project:
                known[found.project.name] = found.project
            located |= dict.fromkeys(places[folder, name], first_seen.setdefault(found.board_id, found))
    return located


def _folder(folder: str, name: str, base: Path) -> Path | None:
    if "\0" in folder:
        raise MeerkatError("Its dir holds a NUL character. Remove it.")
    if folder:
        return Path(folder) if folder.startswith("~") else base / folder
    return None if name else current_folder()
