"""A background task outlasts a full disk or an absent board: it says so once, waits, and tries again."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio
import structlog

from loopstate.errors import StateError
from supervisor.foundation.errors import MeerkatError
from units.service import ServiceError

log = structlog.get_logger()

FIRST_PAUSE = 0.1
_EXPECTED = (MeerkatError, StateError, ServiceError, OSError, sqlite3.Error)


@dataclass
class Trouble:
    headline: str
    longest_pause: float = 5.0
    cause: str | None = None
    pause: float = FIRST_PAUSE

    @asynccontextmanager
    async def retrying(self) -> AsyncIterator[None]:
        """Swallows an error of its body, after a pause that grows while the trouble lasts."""
        try:
            yield
        except Exception as error:
            if str(error) != self.cause:
                log.error(self.headline, cause=str(error), exc_info=not isinstance(error, _EXPECTED))
            self.cause = str(error)
            await anyio.sleep(self.pause)
            self.pause = min(2 * self.pause, self.longest_pause)
        else:
            self.clear()

    def clear(self) -> None:
        self.cause, self.pause = None, FIRST_PAUSE
