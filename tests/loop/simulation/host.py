"""One real supervisor, whose tasks are moved by hand, and which can be made to die at any of its effects."""

from contextlib import contextmanager, suppress

from loopstate.database import connect
from loopstate.store import Store
from supervisor.foundation.transport.actor import AUTOMATION
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.loop.board_sync.cache import CardCache
from supervisor.loop.daemon import Supervisor
from supervisor.loop.runtime import Runtime
from tests.loop.simulation.board import Wire, client_over
from tests.loop.simulation.scheduling import UNTIL_IDLE, advance


class Crash(BaseException):
    """No ``except Exception`` sees it. What unwinds with it, locks and a transaction, also ends with a process."""


class MortalStore(Store):
    def __init__(self, state, effect):
        super().__init__(state, connect(state.database))
        self.db.execute("PRAGMA synchronous = OFF")
        self.effect = effect

    @contextmanager
    def change(self, **options):
        with super().change(**options):
            yield
            self.effect()
        self.effect()


class OrderlyCache(CardCache):
    """The order of a set of strings differs from one process to the next."""

    async def refresh(self, board, **options):
        self.changed = _SortedSet(self.changed)
        await super().refresh(board, **options)


class _SortedSet(set):
    def __iter__(self):
        return iter(sorted(super().__iter__()))


class Host:
    BACKGROUND = ("heartbeat", "scheduler", "outbox")

    def __init__(self, name, config, board, promises, clock, keepers):
        self.name, self.config, self.board, self.clock, self.keepers = name, config, board, clock, keepers
        self.wire = Wire(self, board, promises)
        self.client = client_over(self.wire, AUTOMATION)
        self.is_up = False
        self.effects_left = None
        self.tasks = {}

    def start(self):
        if self.is_up:
            return
        self.is_up = True
        self.store = MortalStore(self.config.state, self.effect)
        self.supervisor = Supervisor(Runtime(self.config, self.store, self.clock.read), self.start_soon, self.keepers)
        self.connection = self.supervisor.connection
        self.connection.cache = OrderlyCache()

    def crash(self):
        if not self.is_up:
            return
        self.is_up, self.effects_left = False, None
        while self.tasks:
            with suppress(Crash):
                self.tasks.popitem()[1].close()
        self.store.db.close()

    def effect(self):
        if self.effects_left == 0 or not self.is_up:
            raise Crash
        if self.effects_left:
            self.effects_left -= 1

    def start_soon(self, drive, job_id):
        """All that the pool asks of its task group."""
        self.tasks[job_id] = drive(job_id)

    def jobs(self):
        return [name for name in self.tasks if name not in self.BACKGROUND]

    def listen(self):
        """Stand in for the board's event stream: open or close it, and pass on its events."""
        if not self.is_up:
            return
        if self.wire.is_cut:
            self.connection.on_close()
            return
        if self.connection.client is None:
            self.connection.on_open(self.client)
        else:
            for event in self.board.events_after(self.heard_up_to):
                self.connection.on_event(event)
        self.heard_up_to = self.board.revision()

    def move(self, name, turns=UNTIL_IDLE):
        """Go on with a job or a background task. A background task that is not under way begins."""
        if self.is_up and name in self.BACKGROUND and name not in self.tasks:
            self.tasks[name] = self._run_once(name)
        try:
            if name in self.tasks and advance(self.tasks[name], turns):
                del self.tasks[name]
        except Crash:
            self.crash()

    def work(self):
        """Every task has its turn."""
        self.listen()
        self.move("scheduler")
        for job in self.jobs():
            self.move(job)
        self.move("outbox")

    def keep_time(self):
        """What the timers do, once a minute has passed."""
        self.listen()
        self.move("heartbeat")
        if self.is_up:
            self.connection.cache.relist()

    async def _run_once(self, name):
        with suppress(BoardUnavailable):
            if name == "scheduler":
                self.supervisor.pool.reconcile()
            if self.connection.client:
                await getattr(self.supervisor, name).run_once()
