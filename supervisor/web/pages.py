"""The dashboard's pages, and the pieces that they fetch."""

import functools
import json
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable

from starlette.responses import JSONResponse, Response

from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.projects import read_projects
from supervisor.foundation.vocabulary import NEEDING_USER, Json
from supervisor.operations import views
from supervisor.operations.connection import connect
from supervisor.operations.night import last_night
from supervisor.operations.overview import status
from supervisor.operations.transcripts import Transcript
from supervisor.web import charts
from supervisor.web.templating import page
from supervisor.web.visit import Visit

OVERVIEW_CARDS = 30
PAGE_CARDS = 100
TRANSCRIPT_LINES = 2000


def _live(
    template: str,
) -> Callable[[Callable[[Visit], Awaitable[Json]]], Callable[[Visit], Awaitable[Response]]]:
    """A page that keeps itself current."""

    def decorate(gather: Callable[[Visit], Awaitable[Json]]) -> Callable[[Visit], Awaitable[Response]]:
        @functools.wraps(gather)
        async def respond(visit: Visit) -> Response:
            stamp = await visit.stamp()  # first, so that a change during the gathering is seen next time
            if visit.request.headers.get("x-stamp") == stamp:
                return Response(status_code=204)
            return page(template, hide=visit.config.redact, stamp=stamp, **await gather(visit))

        return respond

    return decorate


@_live("overview.html")
async def overview(visit: Visit) -> Json:
    now = time.time()
    night = last_night(visit.store, now)
    seen = await status(visit.config, visit.store, limit=OVERVIEW_CARDS)
    return {
        "seen": seen,
        "needing": _count_needing(seen),
        "next": next(iter(_needing(seen)), None),
        "timeline": night and charts.timeline(night, now),
        "spend_chart": night and charts.spend_chart(night),
    }


@_live("listing.html")
async def listing(visit: Visit) -> Json:
    offset = visit.number("from")
    seen = await status(visit.config, visit.store, limit=PAGE_CARDS, offset=offset)
    return {"seen": seen, "status": visit.request.path_params["status"], "offset": offset, "size": PAGE_CARDS}


@_live("add.html")
async def new_card(visit: Visit) -> Json:
    projects = [project.name for project in read_projects(visit.config.projects_file).values() if project.path]
    seen = await status(visit.config, visit.store, limit=0)
    return {"seen": seen, "projects": projects, "kinds": list(visit.config.kinds)}


@_live("card.html")
async def card(visit: Visit) -> Json:
    config, store = visit.config, visit.store
    async with connect(config) as board:
        shown = await views.show(config, store, board, visit.card)
    seen = await status(config, store, limit=OVERVIEW_CARDS)
    diff, no_diff = None, None
    try:
        diff = await visit.diff() if shown["branch"] else None
    except MeerkatError as error:
        no_diff = error.message
    later = needing = _needing(seen)
    if shown["identifier"] in needing:
        place = needing.index(shown["identifier"])
        later = [*needing[place + 1 :], *needing[:place]]
    elif (was_next := visit.request.query_params.get("next")) in needing:
        later = [str(was_next)]
    return {"seen": seen, "card": shown, "diff": diff, "no_diff": no_diff, "next": next(iter(later), None)}


async def transcript(visit: Visit) -> Response:
    job_id, _ = await views.find_record(visit.config, visit.store, visit.card)
    config = await views.hiding_secrets_of(visit.config, visit.store, visit.card)
    reader = Transcript(config, visit.store, job_id, skips_ahead=True)
    try:
        if cursor := visit.request.query_params.get("cursor"):
            reader.go_to(json.loads(cursor))
    except (ValueError, TypeError, AttributeError):
        raise UsageError("That is no place in the transcript. Reload the page.") from None
    lines = deque(reader.news(), maxlen=TRANSCRIPT_LINES)
    return JSONResponse({"lines": list(lines), "cursor": json.dumps(reader.place), "keep": TRANSCRIPT_LINES})


async def diff_lines(visit: Visit) -> Response:
    files, index = (await visit.diff()).files, visit.number("file")
    if index >= len(files):
        raise MeerkatError("The diff has changed. Reload the page.", code="NOT_FOUND")
    return page("lines.html", card=visit.card, file=files[index], index=index, start=visit.number("from"))


def _needing(seen: Json) -> list[str]:
    return [each["identifier"] for each in seen["cards"] if each["needs_user"]]


def _count_needing(seen: Json) -> int:
    """Of a card that is not listed, only the status is known."""
    listed = Counter(each["status"] for each in seen["cards"])
    return len(_needing(seen)) + sum(int(seen["counts"].get(each, 0)) - listed[each] for each in NEEDING_USER)
