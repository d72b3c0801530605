"""Keeps the supervisor connected to its board, and publishes the board's events."""

from typing import TYPE_CHECKING

import anyio

from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.transport.actor import AUTOMATION
from supervisor.foundation.transport.autostart import stop_embedded
from supervisor.foundation.transport.board_url import same_address
from supervisor.foundation.transport.client import Address, BoardClient, open_client
from supervisor.foundation.transport.embedded import build_id
from supervisor.foundation.transport.errors import BoardDenied, BoardUnavailable
from supervisor.foundation.transport.runtime import find_board
from supervisor.loop.board_sync.cache import CardCache
from supervisor.loop.board_sync.lease import Lease
from supervisor.loop.log import log
from supervisor.loop.runtime import FIRST_PAUSE, Backoff, Runtime, Topic

if TYPE_CHECKING:
    from supervisor.foundation.transport.events import BoardEvent


class BoardConnection:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._backoff = Backoff("the board is out of reach, and is tried again")
        self._has_checked_build = False
        self.client: BoardClient | None = None
        self.outage: str | None = None  # why the last connection failed or ended
        self.is_denied = False  # our own settings cause the outage
        self.cache = CardCache()
        self.lease = Lease.read(runtime.config.state.lease)
        runtime.changes.on(Topic.SETTINGS, lambda _: self.cache.relist())  # the settings decide which cards matter
        runtime.changes.on(Topic.CLOCK, lambda _: self.cache.forget())

    @property
    def board(self) -> BoardClient:
        if self.client is None:
            raise BoardUnavailable(self.outage or "The board has not answered yet.")
        return self.client

    @property
    def has_lease_lapsed(self) -> bool:
        return self.lease.has_lapsed(self._runtime.config.loop.cut_off_timeout)

    @property
    def is_cut_off(self) -> bool:
        return self.lease.is_lost(self._runtime.config.loop.cut_off_timeout)

    def reread(self, card_id: str) -> None:
        """Have the next pass read a card that we changed. The board's event about that may come later."""
        self.cache.changed.add(card_id)

    async def run(self) -> None:
        while True:
            async with self._backoff.on_error():
                try:
                    await self._follow(await self._find_board())
                except MeerkatError as error:
                    self.outage, self.is_denied = error.message, isinstance(error, (BoardDenied, ConfigError))
                    raise
                finally:
                    self.on_close()
                await anyio.sleep(FIRST_PAUSE)

    def on_open(self, client: BoardClient) -> None:
        self._backoff.reset()
        self.client, self.outage, self.is_denied = client, None, False
        log.info("connected to the board", url=client.address.url)
        self.cache.forget()
        self._runtime.changes.publish(Topic.CONNECTED)

    def on_event(self, event: "BoardEvent") -> None:
        if self.cache.note(event):
            self._runtime.changes.publish(Topic.CARD, event.card_id)

    def on_close(self) -> None:
        self.client = None
        self._runtime.changes.publish(Topic.DISCONNECTED)

    async def _find_board(self) -> Address:
        config = self._runtime.config
        address = await find_board(config, bind=True)
        may_restart = address.is_ours and not (config.url_is_pinned or config.board.no_autostart)
        # Only at our start: a supervisor that an upgrade has outdated must not keep restarting the newer board.
        if may_restart and not self._has_checked_build and address.health.get("build") != build_id():
            await stop_embedded(config.board_files)
            address = await find_board(config)
        self._has_checked_build = True
        if config.board.url and not same_address(config.board.url, address.url):
            log.warning("nothing answers at TASKD_URL, so the running local board is used", url=address.url)
        return address

    async def _follow(self, address: Address) -> None:
        from supervisor.foundation.transport.events import follow  # slow to import, and views import this file

        async with open_client(address, AUTOMATION) as client:
            await follow(client, lambda: self.on_open(client), self.on_event)
        self.outage = f"The board at {address.url} closed the connection."
