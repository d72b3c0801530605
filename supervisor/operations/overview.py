"""What ``status`` and the dashboard's first page see: the cards that matter most, and what holds the queue."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loopstate.binding import read_binding
from loopstate.dashboard import Dashboard, read_dashboard
from loopstate.holds import Hold
from loopstate.legacy.readers import queued_cards
from loopstate.published import pool_pid
from loopstate.store import Store
from loopstate.timestamps import to_iso
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.digest import Digest
from supervisor.foundation.projects import read_projects
from supervisor.foundation.search import Search, has_all
from supervisor.foundation.text import printable
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Json, Status
from supervisor.loop import control
from supervisor.loop.limits.current import Limits, describe_hold
from supervisor.loop.limits.resources import shortages
from supervisor.operations import spend
from supervisor.operations.connection import connect
from supervisor.operations.pausing import RESUMABLE
from supervisor.operations.projects import locate_project
from supervisor.operations.recorded import UNKNOWN, recorded_cards
from supervisor.operations.report.period import default_start
from supervisor.operations.views import Viewer

DAY = 86_400


async def status(
    config: Config,
    store: Store,
    *,
    limit: int | None = None,
    offset: int = 0,
    words: Sequence[str] = (),
    project: str | None = None,
) -> Json:
    """At most ``limit`` cards of each status. With the board out of reach, they come from our records.

    With ``words`` or a ``project``, only those that have every word in their title, body or summary, and are there.
    """
    search = _search(store, words, project)
    try:
        async with connect(config) as board:
            if search and project:
                found = await locate_project(read_projects(config.projects_file), await board.projects(), None, project)
                search = replace(search, project=found.board_id)
            digest = await board.digest(limit, offset, search)
            board_state: Json = {"url": board.address.url, "reachable": True, "error": None}
    except BoardUnavailable as outage:
        digest = Digest.of(
            (card for card in _cards_on_record(config, store) if not search or search.finds(card)), limit, offset
        )
        binding = read_binding(config.state)
        board_state = {
            "url": config.board.url or (binding and binding.url),
            "reachable": False,
            "error": outage.message,
        }
    viewer, limits = Viewer(config, store, digest.reviews), Limits.of(config.loop, store)
    dashboard, jobs = live_dashboard(config), store.jobs.get_many(card.id for card in digest.cards)
    await viewer.read_branches(jobs.values())
    return {
        "supervisor": {
            "running": viewer.has_supervisor,
            "pid": pool_pid(config.state) if viewer.has_supervisor else None,
        },
        "start_command": viewer.start_command,
        "board": board_state,
        "dashboard_url": dashboard and dashboard.url,
        "holds": [_hold(hold, limits.now) for hold in (*limits.holds, *shortages(config, {}))],
        "spend": spend.today(limits),
        "slept_seconds": store.ledger.slept_since(time.time() - DAY),
        "legacy": config.unmigrated and _legacy(config.unmigrated),
        "search": search and {"words": list(words), "project": project},
        "counts": digest.counts,
        "cards": [viewer.describe(card, jobs.get(card.id)) for card in digest.cards],
    }


def _search(store: Store, given: Sequence[str], project: str | None) -> Search | None:
    words = tuple(word for each in given for word in printable(each).casefold().split())
    if not words:
        return Search(project=project) if project else None
    texts = store.jobs.texts_with(max(words, key=len))
    return Search(words, project, {job_id for job_id, said in texts if has_all(words, *said)})


def live_dashboard(config: Config) -> Dashboard | None:
    found = read_dashboard(config.state)
    return found if found and control.is_running(config.state) and found.pid == pool_pid(config.state) else None


def _hold(hold: Hold, now: float) -> Json:
    until = hold.until and to_iso(hold.until)
    facts = {"scope": hold.scope, "cause": hold.cause, "until": until, "reason": describe_hold(hold, now)}
    return {**facts, "remedy": hold.remedy, "is_resumable": hold.cause in RESUMABLE and hold.is_in_force(now)}


def _legacy(folder: Path) -> Json:
    rows = [card for card in queued_cards(folder) if card.is_unfinished]
    return {
        "path": str(folder),
        "cards": [{"identifier": card.identifier, "status": card.status, "branch": card.branch} for card in rows],
    }


def _cards_on_record(config: Config, store: Store) -> list[Card]:
    """Those of the report. One whose result the board has yet to hear is still in progress there."""
    unsent = store.outbox.card_ids()
    ran = store.ledger.cards_run_since(default_start(config.loop.hours, time.time()))
    cards = recorded_cards(store, {*unsent, *ran})
    cards = [replace(card, status=Status.IN_PROGRESS) if card.id in unsent else card for card in cards]
    return [card for card in cards if card.status != UNKNOWN]
