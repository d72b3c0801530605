"""The state directory's locks, and the lock of a card that the user has taken."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from loopstate.files import PRIVATE_FILE
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.locks import is_locked
from loopstate.paths import StateDir
from supervisor.workspace.locks import exclusively

POLL_INTERVAL = 0.02
TAKEN = Wait.of(WaitCode.TAKEN, "It is taken by hand, and goes on to its checks when that session ends.")


def is_taken(state: StateDir, card_id: str) -> bool:
    return is_locked(state.take_lock(card_id))


def holding(path: Path) -> AbstractAsyncContextManager[None]:
    """Hold one of the state directory's locks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return exclusively(path, mode=PRIVATE_FILE, pause=POLL_INTERVAL)
