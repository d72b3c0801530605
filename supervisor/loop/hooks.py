"""What the loop needs from the layers above it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from supervisor.foundation.config import Config
from supervisor.loop.context import Context
from supervisor.loop.watchdog import Watchdog


@dataclass(frozen=True)
class Hooks:
    reload: Callable[[], Config]
    watchdog: Watchdog | None = None
    loaded_old_units: Callable[[], Sequence[str]] | None = None
    examine: Callable[[], Awaitable[None]] | None = None
    companions: Sequence[Callable[[Context], Awaitable[None]]] = ()  # tasks that live as long as the supervisor
