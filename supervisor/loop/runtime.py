"""What every part of the supervisor is given, and how the parts wake each other.

A part that changes something publishes a topic. A part that cares subscribes to it. Neither knows the other.
"""

import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import anyio

from loopstate.errors import StateError
from loopstate.store import Store
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.log import log
from units.service import ServiceError

FIRST_PAUSE = 0.1
_EXPECTED = (MeerkatError, StateError, ServiceError, OSError, sqlite3.Error)


class Topic(Enum):
    # The store publishes these after its commit.
    JOB_QUEUED = auto()  # a new job waits to be started, or a job was asked to end
    JOB_ENDED = auto()  # with the job's id
    OUTBOX = auto()
    FORGE_OUTBOX = auto()
    PULL_REQUEST = auto()  # with the id of a card whose pull request has news
    ALERT = auto()
    HOLD = auto()

    CARD = auto()  # with the id of a card that the board says has changed
    CARD_SENT = auto()  # with the id of a card whose outbox is now empty
    WORKTREE_READY = auto()  # with the job's id
    REMOTE_MOVED = auto()  # a fetch has moved a merge branch
    CONNECTED = auto()
    DISCONNECTED = auto()
    SETTINGS = auto()
    CLOCK = auto()  # the machine slept, or its clock was set
    FIRST_PASS = auto()
    PASS_WANTED = auto()  # something has happened that only the scheduler can act on
    USER_ACTED = auto()  # a command changed the state directory, or asked us to look again
    EXAMINE = auto()  # `meerkat doctor` has left a request


class Subscription:
    """Wakes one task. What is published while that task is busy is kept for its next wait."""

    def __init__(self) -> None:
        self._event = anyio.Event()
        self.ids: set[str] = set()  # those that were published with the news, until they are taken

    @property
    def has_news(self) -> bool:
        return self._event.is_set()

    def notify(self, subject: str | None = None) -> None:
        if subject:
            self.ids.add(subject)
        self._event.set()

    def take_ids(self) -> set[str]:
        ids, self.ids = self.ids, set()
        return ids

    async def wait(self, timeout: float | None = None) -> bool:
        """Return whether there was news before the timeout."""
        with anyio.move_on_after(timeout):
            await self._event.wait()
        has_news, self._event = self.has_news, anyio.Event()
        return has_news


class Changes:
    def __init__(self) -> None:
        self._listeners: dict[Topic, list[Callable[[str | None], None]]] = defaultdict(list)

    def publish(self, topic: Topic, subject: str | None = None) -> None:
        for listener in self._listeners[topic]:
            listener(subject)

    def on(self, topic: Topic, listener: Callable[[str | None], None]) -> None:
        self._listeners[topic].append(listener)

    def subscribe(self, *topics: Topic) -> Subscription:
        subscription = Subscription()
        for topic in topics:
            self.on(topic, subscription.notify)
        return subscription


class Activity:
    """Whether any background task has work under way or ahead. Until none has, the supervisor is not idle."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._busy_tasks = 0
        self._backlogs: list[Callable[[], bool]] = []
        self._is_awaited = False

    def count_as_busy(self, has_backlog: Callable[[], bool]) -> None:
        """Count work that a task has yet to begin. The task must then do that work inside ``busy``."""
        self._backlogs.append(has_backlog)

    @contextmanager
    def busy(self) -> Iterator[None]:
        self._busy_tasks += 1
        try:
            yield
        finally:
            self._busy_tasks -= 1
            if self._is_awaited:
                self._is_awaited = False
                self._changes.publish(Topic.PASS_WANTED)

    def is_idle(self) -> bool:
        """If it is not, the scheduler is woken when a task next finishes, so that it can ask again."""
        self._is_awaited = bool(self._busy_tasks) or any(has_backlog() for has_backlog in self._backlogs)
        return not self._is_awaited


_WAS_ACTIVE, _IS_ACTIVE = (f"{row}.state IN ('running', 'waiting')" for row in ("old", "new"))
_IS_REVOKED = "new.revoked IS NOT NULL AND old.revoked IS NULL"
_TRIGGERS = (
    (Topic.JOB_QUEUED, "AFTER INSERT ON jobs WHEN new.state = 'waiting'", "NULL"),
    (
        Topic.JOB_QUEUED,
        f"AFTER UPDATE ON jobs WHEN new.state = 'waiting' AND NOT {_WAS_ACTIVE} OR {_IS_REVOKED}",
        "NULL",
    ),
    (Topic.JOB_ENDED, f"AFTER UPDATE ON jobs WHEN {_WAS_ACTIVE} AND NOT {_IS_ACTIVE}", "new.id"),
    (Topic.OUTBOX, "AFTER INSERT ON outbox WHEN new.destination = 'board'", "NULL"),
    (Topic.FORGE_OUTBOX, "AFTER INSERT ON outbox WHEN new.destination = 'forge'", "NULL"),
    (Topic.PULL_REQUEST, "AFTER UPDATE ON pull_requests", "new.key"),
    (Topic.PULL_REQUEST, "AFTER DELETE ON outbox WHEN old.destination = 'forge'", "old.card_id"),
    (Topic.ALERT, "AFTER INSERT ON alerts", "NULL"),
    (Topic.HOLD, "AFTER INSERT ON holds", "NULL"),
    (Topic.HOLD, "AFTER DELETE ON holds", "NULL"),
)


class Runtime:
    """The settings, the store, the clock and the two ways of waking. It holds no part's own memory."""

    def __init__(self, config: Config, store: Store, clock: Callable[[], float] = time.time) -> None:
        self.config = config  # replaced whenever the settings are reloaded, so read it at each use
        self.store = store
        self.clock = clock
        self.changes = Changes()
        self.activity = Activity(self.changes)
        for number, (topic, trigger, key) in enumerate(_TRIGGERS):
            store.watch(f"publish_{number}", trigger, key, partial(self.changes.publish, topic))


@dataclass
class Backoff:
    """Lets a task outlast a full disk or an absent board: it logs an error once, pauses, and goes on."""

    headline: str
    longest_pause: float = 5.0
    cause: str | None = None
    pause: float = FIRST_PAUSE

    @asynccontextmanager
    async def on_error(self) -> AsyncIterator[None]:
        """Swallow an error of the body, after a pause that grows while the errors last."""
        try:
            yield
        except Exception as error:
            if str(error) != self.cause:
                log.error(self.headline, cause=str(error), exc_info=not isinstance(error, _EXPECTED))
            self.cause = str(error)
            await anyio.sleep(self.pause)
            self.pause = min(2 * self.pause, self.longest_pause)
        else:
            self.reset()

    def reset(self) -> None:
        self.cause, self.pause = None, FIRST_PAUSE


async def run_forever(
    headline: str, work: Callable[[], Awaitable[object]], rest: Callable[[], Awaitable[object]]
) -> None:
    """Work and rest by turns. After an error, which is logged under ``headline``, the work is soon tried again."""
    backoff = Backoff(headline)
    while True:
        async with backoff.on_error():
            await work()
        if backoff.cause is None:
            async with backoff.on_error():
                await rest()
