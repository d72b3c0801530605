"""The dashboard's buttons. Each calls the operation that its command calls."""

from pathlib import Path

from starlette.responses import JSONResponse, Response

from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.operations import deciding, pausing, steering
from supervisor.operations.adding import queue_cards, rival_drafts
from supervisor.operations.cards import Draft
from supervisor.operations.connection import connect
from supervisor.operations.landings import landing_news
from supervisor.operations.noting import note_card
from supervisor.operations.reverting import revert_card
from supervisor.web.paths import card_path
from supervisor.web.visit import Visit


async def add(visit: Visit) -> Response:
    form = visit.form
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
    (card, *_), _ = await queue_cards(
        visit.config, drafts, folder=folder, project=project, role=form.get("role"), after=after
    )
    return JSONResponse({"message": f"{card.identifier} is queued.", "go": card_path(card.identifier)})


async def steer(visit: Visit) -> Response:
    config, store, ref, text = visit.config, visit.store, visit.card, visit.form.get("text", "")
    async with connect(config) as board:
        match visit.request.path_params["action"]:
            case "accept":
                card = await deciding.accept_card(config, store, board, ref, at=visit.form.get("at"))
                news = landing_news(store.queue, card)
                outcome = news.outcome.removesuffix(".") if news and news.went_back else "is accepted"
                visit.on_accept()
            case "reject":
                card, outcome = await deciding.reject_card(config, store, board, ref, text), "is sent back"
            case "answer":
                card, outcome = await deciding.answer_card(board, ref, text), "has your answer"
            case "note":
                card, when = await note_card(config, store, board, ref, text, now=bool(visit.form.get("now")))
                outcome = f"has your note. {when.removesuffix('.')}"
            case "revert" | "revert-by-agent" as action:
                card = await revert_card(config, store, board, ref, why=text, by_agent=action != "revert")
                visit.on_accept()
                return JSONResponse({"message": f"{card.identifier} reverts it.", "go": card_path(card.identifier)})
            case "allow":
                card, outcome = await deciding.allow_card(config, store, board, ref), "is allowed"
            case "cancel":
                card, outcome = await steering.cancel_card(config, store, board, ref), "is cancelled"
            case "retry":
                card, outcome = await steering.retry_card(config, store, board, ref), "is queued"
            case _:
                raise MeerkatError("The dashboard has no such action.", code="NOT_FOUND")
    return JSONResponse({"message": f"{card.identifier} {outcome}."})


async def pause(visit: Visit) -> Response:
    pausing.pause(visit.config, visit.store, None, None)
    return JSONResponse({"message": "Paused. Live runs go on to their end."})


async def resume(visit: Visit) -> Response:
    pausing.resume(visit.config, visit.store, visit.form.get("kind"), visit.form.get("project"))
    return JSONResponse({"message": "Resumed."})


def _lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]
