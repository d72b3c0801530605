"""Makes the next card of each schedule that is due."""

from loopstate.schedules import Schedule
from supervisor.foundation.card import META_SCHEDULE
from supervisor.foundation.recurrence import times_after
from supervisor.foundation.vocabulary import FINISHED_STATUSES
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.log import log
from supervisor.loop.runtime import Backoff, Runtime, Topic, run_forever

LONGEST_REST = 30  # a timer stands still while the machine sleeps, so the clock is read again this often


class Recurring:
    def __init__(self, runtime: Runtime, connection: BoardConnection) -> None:
        self._runtime, self._connection, self._store = runtime, connection, runtime.store
        self._news = runtime.changes.subscribe(Topic.CONNECTED, Topic.USER_ACTED, Topic.CLOCK)
        runtime.activity.count_as_busy(lambda: self._news.has_news)

    async def run(self) -> None:
        await run_forever("cannot follow the schedules", self.run_once, self._rest)

    async def _rest(self) -> None:
        ahead = (each.due - self._runtime.clock() for each in self._store.schedules.followed())
        await self._news.wait(min([LONGEST_REST, *(seconds for seconds in ahead if seconds > 0)]))

    async def run_once(self) -> None:
        with self._runtime.activity.busy():
            for schedule in self._store.schedules.followed() if self._connection.client else ():
                if schedule.due <= self._runtime.clock():
                    async with Backoff(f"cannot repeat {schedule.key}").on_error():
                        await self._fire(schedule)

    async def _fire(self, schedule: Schedule) -> None:
        """However many times were missed, this makes one card, and none if the last is still open."""
        board, key = self._connection.board, f"{schedule.key}@{schedule.due:.0f}"
        card = await board.card(schedule.last_card)
        if card is None or card.status in FINISHED_STATUSES:
            made = await board.cards(project_id=schedule.project, meta=f"{META_SCHEDULE}={key}")  # before a crash
            fields = schedule.card | {"meta": schedule.card["meta"] | {META_SCHEDULE: key}, "idem": f"schedule|{key}"}
            card = next((each for each in made if each.meta.get(META_SCHEDULE) == key), None) or await board.create(
                fields
            )
            log.info("queued by its schedule", card=card.identifier, schedule=schedule.key)
            self._connection.reread(card.id)
            self._runtime.changes.publish(Topic.PASS_WANTED)
        due = next(times_after(schedule.every, schedule.due, self._runtime.clock()), None)
        with self._store.change():
            ending = {"due": due} if due else {"is_followed": False}
            self._store.schedules.update(schedule, last_card=card.id, **ending)
