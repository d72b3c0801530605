"""Reads the board's SLA breaches and reports each one once. It moves no card and frees no claim."""

from collections import defaultdict
from contextlib import suppress
from functools import cache

import anyio

from loopstate.alerts import Alert
from supervisor.foundation.config import Config
from supervisor.foundation.sla import MOST_ALERTS, MOST_COMMENTS, WHOLE_BOARD
from supervisor.foundation.transport.errors import BoardError, BoardUnavailable
from supervisor.foundation.vocabulary import Json
from supervisor.loop.alerts.raising import raise_alert
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.log import log
from supervisor.loop.runtime import Backoff, Runtime, Topic

SHORT_INTERVAL = 60  # whoever sets a shorter one wants everything quick


class SlaWatch:
    def __init__(self, runtime: Runtime, connection: BoardConnection) -> None:
        self._runtime, self._connection = runtime, connection
        self._connected = runtime.changes.subscribe(Topic.CONNECTED)

    async def run(self) -> None:
        backoff = Backoff("cannot read the board's SLA breaches")
        while True:
            async with backoff.on_error():
                with self._runtime.activity.busy():
                    while self._connection.client is None:
                        await self._connected.wait()
                    await self.run_once()
            await anyio.sleep(sla_interval(self._runtime.config))

    async def run_once(self) -> None:
        try:
            breaches = await self._read()
        except BoardError as error:
            if error.http != 404:
                raise
            _say_once(f"the board at {self._connection.board.address.url} has no SLA, so there is nothing to watch")
            return
        store = self._runtime.store
        news: dict[str, dict[str, Json]] = defaultdict(dict)
        for key, breach in breaches.items():
            if not store.alerts.has(key):
                news[str(breach.get("card_id") or WHOLE_BOARD)][key] = breach
        if breaches:
            # Before any new alert, since adding one drops the keys that were last seen long ago.
            with store.change():
                store.alerts.touch(breaches, self._runtime.clock())
        for card, found in news.items():
            still_open = found
            if card != WHOLE_BOARD:
                with suppress(BoardError, BoardUnavailable):  # a needless alert is better than a lost one
                    still_open = await self._read(card=card)
            with store.change():
                for key in filter(still_open.__contains__, found):
                    raise_alert(self._runtime, _alert(key, card, still_open[key]))

    async def _read(self, **query: str) -> dict[str, Json]:
        """The breaches by their ``dedup_key``, which is also how the alerts imported from TaskPanel name them."""
        board, leader = self._connection.board, self._runtime.config.loop.sla_leader
        answer = await board.get("/sla", limit=MOST_ALERTS, trail_limit=MOST_COMMENTS, leader=leader, **query)
        rows = answer.get("alerts")
        if not isinstance(rows, list):
            raise BoardUnavailable(f"The board at {board.address.url} answered without its list of alerts.")
        if answer.get("board_truncated") or answer.get("trails_truncated"):
            _say_once("the board has more cards than one SLA read covers, so a breach may go unreported")
        return {
            row["dedup_key"]: row for row in rows if isinstance(row, dict) and isinstance(row.get("dedup_key"), str)
        }


def sla_interval(config: Config) -> float:
    interval = config.loop.continue_interval
    return interval if interval < SHORT_INTERVAL else max(interval, config.sla.period_seconds)


def _alert(key: str, card: str, breach: Json) -> Alert:
    minutes = breach.get("elapsed_working_min")
    elapsed = f" after {minutes:.0f} working minutes" if isinstance(minutes, int | float) else ""
    message = (
        f"{card}: SLA {breach.get('sla_row')} is at {breach.get('severity')}{elapsed}. {breach.get('action') or ''}"
    )
    return Alert(key, "sla", message.strip(), None if card == WHOLE_BOARD else card, breach)


@cache
def _say_once(remark: str) -> None:
    log.info(remark)
