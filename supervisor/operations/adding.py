"""Queueing one card as a user describes it: by its folder or project, its role and the cards that it comes after."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from supervisor.foundation import attachments
from supervisor.foundation.card import META_ATTACHMENTS, META_REQUEST, META_RIVALS, META_SCHEDULE, Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.vocabulary import Json, Status
from supervisor.operations.cards import Draft, add_card, assignee_for, find_predecessors
from supervisor.operations.connection import connect
from supervisor.operations.projects import Registered, project_for

MAX_RIVALS = 8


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
    [card], found = await queue_cards(
        config, [draft], folder=folder, project=project, role=role, after=after, on_registered=on_registered
    )
    return card, found


async def queue_cards(
    config: Config,
    drafts: Sequence[Draft],
    *,
    folder: Path | None,
    project: str | None,
    role: str | None = None,
    after: Sequence[str] = (),
    on_registered: Callable[[Registered], None] = lambda _: None,
    files: Sequence[Path] = (),
    recurs: bool = False,
    key: str | None = None,
) -> tuple[list[Card], Registered]:
    """Several drafts are rivals. If cards were already queued with the same ``key``, those are returned."""
    assignee, cards = assignee_for(config, role), []
    attachments.check(files)
    async with connect(config, bind=True) as board:
        predecessors = await find_predecessors(board, after)
        found = await project_for(config, board, folder, project)
        if found.is_new:
            on_registered(found)
        if found.project and not found.project.base_ref and (len(drafts) > 1 or drafts[0].research):
            raise MeerkatError(
                f"Project {found.board_id} is no git repository, so an agent cannot have a copy of its own."
            )
        known = await board.cards(project_id=found.board_id, meta=f"{META_REQUEST}={key}") if key else []
        if known := [each for each in known if each.meta.get(META_REQUEST) == key and each.status != Status.CANCELED]:
            return known, found
        shared: Json = {META_RIVALS: uuid.uuid4().hex} if len(drafts) > 1 else {}
        shared |= {META_SCHEDULE: "first"} if recurs else {}
        shared |= {META_REQUEST: key} if key else {}
        for draft in drafts:
            meta = shared | ({META_ATTACHMENTS: attachments.store(config.state, files)} if files else {})
            cards.append(await add_card(board, found.board_id, assignee, draft, predecessors, meta))
    return cards, found


def rival_drafts(draft: Draft, tries: Sequence[str]) -> list[Draft]:
    """One draft for each KIND or KIND:MODEL, or the draft itself if there is none."""
    if not tries:
        return [draft]
    if not 2 <= len(tries) <= MAX_RIVALS:
        raise UsageError(f"Give --try from 2 to {MAX_RIVALS} times. For one agent, use --kind.")
    if draft.kind or draft.model or draft.script or draft.accept not in (None, "human"):
        raise UsageError("--try names the agents and you pick one, so leave out --kind, --model, --run and --accept.")
    agents = [each.strip().partition(":") for each in tries]
    if not all(kind for kind, _, _ in agents):
        raise UsageError("--try takes an agent, such as claude or codex:MODEL.")
    return [replace(draft, kind=kind.lower(), model=model or None) for kind, _, model in agents]
