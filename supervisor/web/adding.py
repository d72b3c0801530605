"""The form that adds a card."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from starlette.responses import JSONResponse, Response

from supervisor.foundation.errors import UsageError
from supervisor.foundation.projects import read_projects
from supervisor.loop.limits.budget import describe_limits
from supervisor.operations.adding import queue_cards, rival_drafts
from supervisor.operations.cards import Draft
from supervisor.operations.connection import connect
from supervisor.operations.project_text import describe_proposal
from supervisor.operations.projects import locate_project
from supervisor.web.paths import card_path
from supervisor.web.visit import Visit

_LABELS = {
    "script": "a script",
    "kind": "an agent",
    "model": "a model",
    "tries": "several agents",
    "research": "an answer or a plan as its result",
    "verify": "checks",
}
_EXCLUSIVE = {"script": ("kind", "model", "tries", "research"), "tries": ("kind", "model"), "research": ("verify",)}


async def add(visit: Visit) -> Response:
    """Our own page sends a ``request``, which stays the same until a card is made. It is asked about a new project."""
    form = visit.form
    _check_choices(form)
    draft = Draft(
        known_kinds=visit.config.kinds,
        title=form.get("title", ""),
        accept=form.get("accept", "human"),
        verify=_lines(form.get("verify", "")),
        criteria=_lines(form.get("criteria", "")),
        **{name: form.get(name) for name in ("body", "priority", "kind", "model", "script", "research")},
    )
    project = form.get("project")
    folder = None if project else Path(form.get("folder", "").strip())
    if folder and not str(folder).startswith(("/", "~/")):
        raise UsageError("Choose a project, or give a folder's full path, such as ~/code/shop.")
    after = form.get("after", "").replace(",", " ").split()
    drafts = rival_drafts(draft, form.get("tries", "").replace(",", " ").split())
    proposal = await _proposal(visit, folder) if folder and "request" in form else None
    if proposal and proposal != form.get("agreed"):
        return JSONResponse({"message": "Nothing is queued yet.", "proposal": proposal})
    sent = (
        form.get("request"),
        form.get("role"),
        drafts,
        after,
        [(each.name, each.stat().st_size) for each in visit.files],
    )
    key = hashlib.sha256(ascii(sent).encode()).hexdigest() if "request" in form else None
    (card, *_), found = await queue_cards(
        visit.config,
        drafts,
        folder=folder,
        project=project,
        role=form.get("role"),
        after=after,
        files=visit.files,
        key=key,
    )
    name = found.project and found.project.name
    return JSONResponse({"message": f"{card.identifier} is queued.", "go": card_path(card.identifier), "project": name})


def _check_choices(form: Mapping[str, str]) -> None:
    for one, others in _EXCLUSIVE.items():
        for other in (each for each in others if one in form and each in form):
            raise UsageError(f"A card has {_LABELS[one]} or {_LABELS[other]}, not both. Clear one of them.")
    if "tries" in form and (form.get("accept", "human") != "human" or len(form["tries"].replace(",", " ").split()) < 2):
        raise UsageError("To try several agents, name at least two, and merge when you accept it.")


async def _proposal(visit: Visit, folder: Path) -> str | None:
    async with connect(visit.config) as board:
        found = await locate_project(read_projects(visit.config.projects_file), await board.projects(), folder, None)
    limits = f"Limits: {describe_limits(visit.config.loop)}."
    return visit.config.redact(f"{await describe_proposal(found)}\n{limits}") if found.is_new else None


def _lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]
