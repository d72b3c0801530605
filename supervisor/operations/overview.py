"""What ``status`` and the dashboard's first page see: the cards that matter most, and what holds the queue."""

import time
from pathlib import Path

from loopstate.binding import read_binding
from loopstate.dashboard import Dashboard, read_dashboard
from loopstate.holds import Hold
from loopstate.job import Lane, Phase
from loopstate.legacy.readers import queued_cards
from loopstate.published import pool_pid
from loopstate.store import Store
from loopstate.timestamps import to_iso
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.digest import Digest
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Json, Status
from supervisor.loop import control
from supervisor.loop.limits import Limits, describe_hold
from supervisor.loop.shortages import shortages
from supervisor.operations import spend
from supervisor.operations.connection import connect
from supervisor.operations.views import Viewer

DAY = 86_400


async def status(config: Config, store: Store, *, limit: int | None = None, offset: int = 0) -> Json:
    """At most ``limit`` cards of each status. With the board out of reach, those that we hold are still listed."""
    try:
        async with connect(config) as board:
            digest = await board.digest(limit, offset)
            board_state: Json = {"url": board.address.url, "reachable": True, "error": None}
    except BoardUnavailable as outage:
        digest = Digest.of(_held_cards(store), limit, offset)
        binding = read_binding(config.state)
        board_state = {
            "url": config.board.url or (binding and binding.url),
            "reachable": False,
            "error": outage.message,
        }
    viewer, limits = Viewer(config, store, digest.reviews), Limits.of(config.loop, store)
    dashboard = live_dashboard(config)
    return {
        "supervisor": {
            "running": viewer.has_supervisor,
            "pid": pool_pid(config.state) if viewer.has_supervisor else None,
        },
        "board": board_state,
        "dashboard_url": dashboard and dashboard.url,
        "holds": [_hold(hold, limits.now) for hold in (*limits.holds, *shortages(config, {}))],
        "spend": spend.today(limits),
        "slept_seconds": store.ledger.slept_since(time.time() - DAY),
        "legacy": config.unmigrated and _legacy(config.unmigrated),
        "counts": digest.counts,
        "cards": viewer.summaries(digest.cards),
    }


def live_dashboard(config: Config) -> Dashboard | None:
    found = read_dashboard(config.state)
    return found if found and control.is_running(config.state) and found.pid == pool_pid(config.state) else None


def _hold(hold: Hold, now: float) -> Json:
    until = hold.until and to_iso(hold.until)
    return {"scope": hold.scope, "cause": hold.cause, "until": until, "reason": describe_hold(hold, now)}


def _legacy(folder: Path) -> Json:
    rows = [card for card in queued_cards(folder) if card.is_unfinished]
    return {
        "path": str(folder),
        "cards": [{"identifier": card.identifier, "status": card.status, "branch": card.branch} for card in rows],
    }


def _held_cards(store: Store) -> list[Card]:
    jobs = filter(None, map(store.queue.job, store.outbox.card_ids() | {job.id for job in store.queue.active()}))
    return [
        Card(job.id, job.order.identifier, job.order.project, job.order.title, status=Status.IN_PROGRESS)
        for job in jobs
        if job.lane == Lane.WORKER and job.phase != Phase.CLAIM
    ]
