"""Waiting for a file lock without blocking the other tasks."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from loopstate.locks import file_lock

POLL_INTERVAL = 0.02


@asynccontextmanager
async def holding(path: Path) -> AsyncIterator[None]:
    """Hold the lock. filelock's own async lock would cost every pass two trips to a thread."""
    from filelock import Timeout  # slow to import, and commands that only look take no lock

    lock = file_lock(path)
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            await anyio.sleep(POLL_INTERVAL)
    try:
        yield
    finally:
        lock.release()
