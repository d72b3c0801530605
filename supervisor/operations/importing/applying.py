"""Carrying out an import. Every step can be repeated, so the next import completes one that was cut short."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from loopstate.binding import read_binding
from loopstate.files import PRIVATE_FOLDER
from loopstate.locks import file_lock
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.autostart import taskpanel_pointers
from supervisor.foundation.transport.client import BoardClient
from supervisor.operations.cards import create_card, link_and_queue
from supervisor.operations.connection import connect
from supervisor.operations.importing.checking import check
from supervisor.operations.importing.plan import Planned
from supervisor.operations.importing.progress import Progress
from supervisor.operations.importing.rows import Reading, Values, with_defaults
from supervisor.operations.projects import Registered, project_for


async def import_rows(
    config: Config,
    reading: Reading,
    defaults: Values,
    base: Path,
    *,
    dry_run: bool,
    on_registered: Callable[[Registered], None],
    progress: Progress,
    in_order: bool = False,
) -> list[Planned]:
    """``base`` is the folder that a relative ``dir`` starts from. ``in_order`` puts each card after the one before."""
    reading = replace(reading, rows=[replace(row, values=with_defaults(row.values, defaults)) for row in reading.rows])
    if dry_run:
        return await _check(config, reading, base, progress, in_order)
    config.root.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    # Two imports at once would both find a card missing.
    with file_lock(config.root / ".import.lock"):
        if plan := await _check(config, reading, base, progress, in_order):
            async with connect(config, bind=True) as board:
                await _register(config, board, plan, on_registered)
                await _write(board, plan, progress)
    return plan


async def _check(config: Config, reading: Reading, base: Path, progress: Progress, in_order: bool) -> list[Planned]:
    """Where there has never been a board, none is started only to hear that it is empty."""
    has_board = (
        config.board.url
        or read_binding(config.state)
        or config.board_files.data_dir.exists()
        or any(taskpanel_pointers(config))
    )
    async with connect(config) if has_board else nullcontext() as board:
        return await check(config, board, reading, base, progress, in_order)


async def _register(
    config: Config, board: BoardClient, plan: Sequence[Planned], on_registered: Callable[[Registered], None]
) -> None:
    for found in {each.project.board_id: each.project for each in plan if each.is_new}.values():
        folder = Path(found.entry["local_path"]) if found.is_new else None
        now = await project_for(config, board, folder, found.project.name if found.project else found.board_id)
        if now.is_new:
            on_registered(now)


async def _write(board: BoardClient, plan: Sequence[Planned], progress: Progress) -> None:
    """All cards first, so that identifiers follow the file whichever way its links point."""
    new = [each for each in plan if each.is_new]
    unlinked = [each for each in plan if each.is_half_made or (each.is_new and each.after)]
    try:
        for each in progress.through(new, "adding"):
            project, mark = each.project.board_id, each.mark
            key = "|".join(["import", project, *mark.values()])
            each.card = await create_card(
                board, project, each.assignee, each.draft, key=key, awaits_links=bool(each.after), meta=mark
            )
        for each in progress.through(unlinked, "linking"):
            card = _card(each)
            linked = await board.predecessors(card.id)
            after = {other.id: other for other in map(_card, each.after) if other.id not in linked}
            each.card = await link_and_queue(board, card, list(after.values()))
    except MeerkatError as error:
        remedy = "Import the file again to add the rest; no card is added twice."
        message = f"The import stopped at the card on line {each.row.line}. {error.render()}\n{remedy}"
        raise MeerkatError(message, code=error.code) from None


def _card(of: Planned | Card) -> Card:
    card = of.card if isinstance(of, Planned) else of
    assert card
    return card
