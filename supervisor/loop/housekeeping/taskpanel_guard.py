"""Holds every start while TaskPanel's loop is loaded beside ours. Two loops under one name would run a card twice."""

from collections.abc import Callable, Sequence

import anyio

from loopstate.holds import EVERYTHING, Hold
from supervisor.loop.log import log
from supervisor.loop.runtime import Backoff, Runtime, Topic

OLD_LOOP = "old loop"
INTERVAL = 60


class TaskPanelGuard:
    def __init__(self, runtime: Runtime, loaded_units: Callable[[], Sequence[str]]) -> None:
        self._runtime, self._loaded_units = runtime, loaded_units
        self._backoff = Backoff("cannot tell whether TaskPanel's loop is loaded")
        self._news = runtime.changes.subscribe(Topic.USER_ACTED)

    async def run(self) -> None:
        while True:
            await self._news.wait(min(INTERVAL, self._runtime.config.loop.continue_interval))
            await self.run_once()

    async def run_once(self) -> None:
        """Place or lift the hold. Call it once before the first pass."""
        async with self._backoff.on_error():
            store, names = self._runtime.store, await anyio.to_thread.run_sync(self._loaded_units)
            reason = (
                f"TaskPanel's loop is loaded again ({', '.join(names)}), so nothing starts. Stop it again with "
                "`meerkat migrate`, or go back to it with `./install.sh --revert`."
            )
            if bool(names) != any(each.cause == OLD_LOOP for each in store.holds.all()):
                with store.change():
                    hold = Hold(EVERYTHING, OLD_LOOP, reason, remedy="meerkat migrate")
                    (store.holds.place if names else store.holds.lift)(hold)
                log.warning(reason if names else "TaskPanel's loop has gone, so cards start again")
