"""The dashboard's buttons. Each calls the operation that its command calls."""

from starlette.responses import JSONResponse, Response

from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import DELIVERED_STATUSES
from supervisor.loop import control
from supervisor.operations import deciding, pausing, steering, views
from supervisor.operations.connection import connect
from supervisor.operations.landings import landing_news
from supervisor.operations.noting import note_card
from supervisor.operations.reverting import revert_card
from supervisor.web.line_comments import with_line_comments
from supervisor.web.paths import card_path
from supervisor.web.visit import Visit

TICKED = "card:"  # starts the name of a field, whose value is the commit that was shown


async def steer(visit: Visit) -> Response:
    config, store, ref, text = visit.config, visit.store, visit.card, visit.form.get("text", "")
    async with connect(config) as board:
        await _refuse_if_stale(visit, board)
        match visit.request.path_params["action"]:
            case "accept":
                card = await deciding.accept_card(config, store, board, ref, at=visit.form.get("at"))
                visit.on_accept()
                if (news := landing_news(store.queue, card)) and news.went_back:
                    return JSONResponse({"message": f"{card.identifier} {news.outcome}", "went_back": True})
                outcome = "is accepted"
            case "reject":
                why = with_line_comments(text, visit.form.get("comments", "[]"), visit.form.get("at", ""))
                card, outcome = await deciding.reject_card(config, store, board, ref, why, visit.files), "is sent back"
            case "answer":
                card, outcome = await deciding.answer_card(board, ref, text), "has your answer"
            case "note":
                now = bool(visit.form.get("now"))
                card, when = await note_card(config, store, board, ref, text, now=now, files=visit.files)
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


async def _refuse_if_stale(visit: Visit, board: BoardClient) -> None:
    """A page says which round's delivery it has shown, or 0, and at which commit. Accepting compares that itself."""
    if "round" not in visit.form:
        return
    now = await views.show(visit.config, visit.store, board, visit.card)
    has_moved = visit.request.path_params["action"] != "accept" and visit.form.get("at") != now["tip"]
    if now["status"] in DELIVERED_STATUSES and (has_moved or visit.form["round"] != str(now["round"])):
        raise MeerkatError(
            f"Nothing was done, since {now['identifier']} has work that this page has not shown. Read it first."
        )


async def accept_ticked(visit: Visit) -> Response:
    """One that is refused holds back no other."""
    ticked = {name.removeprefix(TICKED): at for name, at in visit.form.items() if name.startswith(TICKED)}
    if not ticked:
        raise UsageError("Tick the cards to accept.")
    refusals = []
    async with connect(visit.config) as board:
        for ref, at in ticked.items():
            try:
                card = await deciding.accept_card(visit.config, visit.store, board, ref, at=at, wakes=False)
                news = landing_news(visit.store.queue, card)
                refusals += [f"{card.identifier} {news.outcome}"] if news and news.went_back else []
            except MeerkatError as refusal:
                refusals.append(refusal.message)
    control.wake(visit.config.state)
    visit.on_accept()
    tally = (
        f"Accepted {len(ticked) - len(refusals)} of {len(ticked)}. One that conflicts or fails its checks goes back."
    )
    message = "\n".join([tally, *refusals])
    return JSONResponse({"message": visit.config.redact(message)}, 409 if refusals else 200)


async def pause(visit: Visit) -> Response:
    pausing.pause(visit.config, visit.store, None, None)
    return JSONResponse({"message": "Paused. Live runs go on to their end."})


async def resume(visit: Visit) -> Response:
    form = visit.form
    pausing.resume(
        visit.config, visit.store, form.get("kind"), form.get("project"), keeps_others="keeps_others" in form
    )
    return JSONResponse({"message": "Resumed."})
