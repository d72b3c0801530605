"""Waiting for a file lock without blocking the other tasks, and the lock of a card that the user has taken."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.locks import file_lock, is_locked
from loopstate.paths import StateDir

POLL_INTERVAL = 0.02
TAKEN = Wait.of(WaitCode.TAKEN, "It is taken by hand, and goes on to its checks when that session ends.")


def is_taken(state: StateDir, card_id: str) -> bool:
    return is_locked(state.take_lock(card_id))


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
