"""What the loop needs from the layers above it."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from supervisor.foundation.config import Config
from supervisor.loop.announcer import Summarize
from supervisor.loop.context import Context
from supervisor.loop.watchdog import Watchdog


@dataclass(frozen=True)
class Hooks:
    reload: Callable[[], Config]
    watchdog: Watchdog | None = None
    loaded_old_units: Callable[[], Sequence[str]] | None = None
    examine: Callable[[], Awaitable[None]] | None = None
    summarize: Summarize | None = None
    companions: Sequence[Callable[[Context], Coroutine[Any, Any, None]]] = ()  # they live as long as the supervisor
