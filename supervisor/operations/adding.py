"""Queueing one card as a user describes it: by its folder or project, its role and the cards that it comes after."""

from collections.abc import Callable, Sequence
from pathlib import Path

from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.operations.cards import Draft, add_card, assignee_for, find_predecessors
from supervisor.operations.connection import connect
from supervisor.operations.projects import Registered, project_for


async def queue_card(
    config: Config,
    draft: Draft,
    *,
    folder: Path | None,
    project: str | None,
    role: str | None = None,
    after: Sequence[str] = (),
    on_registered: Callable[[Registered], None] = lambda _: None,
) -> tuple[Card, Registered]:
    assignee = assignee_for(config, role)
    async with connect(config, bind=True) as board:
        predecessors = await find_predecessors(board, after)
        found = await project_for(config, board, folder, project)
        if found.is_new:
            on_registered(found)
        return await add_card(board, found.board_id, assignee, draft, predecessors), found
