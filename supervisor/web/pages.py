"""The dashboard's pages."""

import functools
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlencode

from starlette.responses import Response

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.projects import read_projects
from supervisor.foundation.vocabulary import NEEDING_USER, Json, Status
from supervisor.operations import spend, views
from supervisor.operations.connection import connect
from supervisor.operations.night import last_night
from supervisor.operations.overview import status
from supervisor.operations.triage import describe_collisions, triaged
from supervisor.web import charts
from supervisor.web.templating import page
from supervisor.web.visit import Visit

OVERVIEW_CARDS = 30
PAGE_CARDS = 100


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
            return page(template, hide=visit.config.redact, stamp=stamp, **_finding(visit), **await gather(visit))

        return respond

    return decorate


def _finding(visit: Visit) -> Json:
    """What the address searches for. Links pass it on, so that "next" stays among what was found."""
    find = {name: visit.request.query_params.get(name, "").strip() for name in ("q", "project")}
    query, projects = urlencode({name: value for name, value in find.items() if value}), []
    with suppress(MeerkatError):
        projects = [project.name for project in read_projects(visit.config.projects_file).values() if project.path]
    return {"find": find, "query": f"?{query}" if query else "", "projects": projects}


async def _cards(visit: Visit, limit: int, offset: int = 0) -> Json:
    """``status`` for the address's search, with the cards in review triaged."""
    config, store, query = visit.config, visit.store, visit.request.query_params
    seen = await status(
        config, store, limit=limit, offset=offset, words=[query.get("q", "")], project=query.get("project")
    )
    to_review = [card for card in seen["cards"] if card["status"] == Status.IN_REVIEW]
    for card in to_review:
        card["spend"] = (job := store.jobs.named(card["identifier"])) and spend.as_json(store.spending.on_card(job.id))
    facts = await visit.deliveries.facts(config, store, {card["identifier"] for card in to_review})
    ordered = iter(triaged(to_review, facts))
    return seen | {"cards": [next(ordered) if card["status"] == Status.IN_REVIEW else card for card in seen["cards"]]}


@_live("overview.html")
async def overview(visit: Visit) -> Json:
    now = time.time()
    night, seen = last_night(visit.store, now), await _cards(visit, OVERVIEW_CARDS)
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
    seen = await _cards(visit, PAGE_CARDS, offset)
    return {"seen": seen, "status": visit.request.path_params["status"], "offset": offset, "size": PAGE_CARDS}


@_live("add.html")
async def new_card(visit: Visit) -> Json:
    return {"seen": await status(visit.config, visit.store, limit=0), "kinds": list(visit.config.kinds)}


@_live("card.html")
async def card(visit: Visit) -> Json:
    config, store, query = visit.config, visit.store, visit.request.query_params
    async with connect(config) as board:
        shown = await views.show(config, store, board, visit.card)
    name, seen = shown["identifier"], await _cards(visit, OVERVIEW_CARDS)
    facts = await visit.deliveries.facts(config, store, [name] if shown["status"] == Status.IN_REVIEW else [])
    job = store.jobs.get(shown["id"])
    before = next((each for each in reversed(job.earlier_deliveries) if each.tip), None) if job else None
    diff, no_diff = None, None
    with suppress(MeerkatError):  # the round before may be gone, and then all the work is shown
        diff = await visit.diff(before) if before and query.get("round") == "last" else None
    try:
        diff = diff or (await visit.diff() if shown["branch"] else None)
    except MeerkatError as error:
        no_diff = error.message
    later = needing = _needing(seen)
    if name in needing:
        place = needing.index(name)
        later = [*needing[place + 1 :], *needing[:place]]
    elif (was_next := query.get("next")) in needing:
        later = [str(was_next)]
    return {
        "seen": seen,
        "card": shown,
        "collisions": facts.get(name, {}).get("collisions"),
        "conflicts": describe_collisions(shown | facts.get(name, {})),
        "has_rounds": before is not None,
        "shown": diff,
        "no_diff": no_diff,
        "next": next(iter(later), None),
    }


def _needing(seen: Json) -> list[str]:
    return [each["identifier"] for each in seen["cards"] if each["needs_user"]]


def _count_needing(seen: Json) -> int:
    """Of a card that is not listed, only the status is known."""
    listed = Counter(each["status"] for each in seen["cards"])
    return len(_needing(seen)) + sum(int(seen["counts"].get(each, 0)) - listed[each] for each in NEEDING_USER)
