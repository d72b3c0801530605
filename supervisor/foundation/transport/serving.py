"""An HTTP server that sleeps while nobody calls, where uvicorn's own wakes ten times a second."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext

import uvicorn
from starlette.types import ASGIApp

KEEP_ALIVE_SECONDS = 75


class QuietServer(uvicorn.Server):
    """It serves until ``lifetime`` returns, and leaves signals to its owner."""

    def __init__(self, app: ASGIApp, lifetime: Callable[[], Awaitable[object]]) -> None:
        config = uvicorn.Config(
            app,
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._lifetime = lifetime

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()

    async def main_loop(self) -> None:
        await self._lifetime()
