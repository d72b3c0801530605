"""Where the dashboard runs: on a loopback port, and in a thread of its own from the first visit on.

Until then it costs a socket. Its own thread and its own connection to the state keep a slow page from the loop.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

import anyio
import anyio.from_thread
import structlog

from loopstate.dashboard import Dashboard, dashboard_to_serve, publish_dashboard
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.listener import listen
from supervisor.loop.runtime import Backoff, Runtime

log = structlog.get_logger()

HOST = "127.0.0.1"


async def serve_beside_supervisor(runtime: Runtime) -> None:
    backoff = Backoff("cannot serve the dashboard", longest_pause=60)
    while runtime.config.loop.dashboard:
        async with backoff.on_error():
            state = runtime.config.state
            known = dashboard_to_serve(state)
            with open_port(runtime.config.loop.dashboard_port, known.port) as listener:
                dashboard = publish_dashboard(state, known, listener.getsockname()[1], os.getpid())
                log.info("serving the dashboard", url=dashboard.url)
                await serve(listener, dashboard.token, lambda: runtime.config)


def open_port(chosen: int | None, last: int = 0) -> socket.socket:
    """The last port is tried first, so that an open page finds a restarted supervisor."""
    try:
        return listen(HOST, chosen or last)
    except OSError as error:
        if last and not chosen:
            return open_port(None)
        raise MeerkatError(
            f"Cannot listen on port {chosen or 0}: {error.strerror}. Choose another with DASHBOARD_PORT."
        ) from None


def wake(dashboard: Dashboard) -> None:
    """Have it load while the browser starts."""
    with suppress(OSError):  # the browser meets the same fault, and shows it
        socket.create_connection((HOST, dashboard.port), timeout=1).close()


async def serve(
    listener: socket.socket, token: str, settings: Callable[[], Config], on_accept: Callable[[], None] = lambda: None
) -> None:
    async def in_thread() -> None:
        from supervisor.web.app import run_app

        await run_app(listener, token, settings, on_accept, lifetime=ending.wait)

    await anyio.wait_readable(listener)
    with anyio.from_thread.start_blocking_portal() as portal:
        ending = portal.call(anyio.Event)
        served = portal.start_task_soon(in_thread)
        try:
            await anyio.to_thread.run_sync(served.result, abandon_on_cancel=True)
        finally:
            portal.call(ending.set)
