"""One real supervisor, whose tasks are moved by hand, and which can be made to die at any of its effects."""

from contextlib import contextmanager, suppress

from loopstate.database import connect
from loopstate.store import Store
from supervisor.foundation.transport.actor import AUTOMATION
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.loop import courier, daemon, heartbeats
from supervisor.loop.context import Context
from supervisor.loop.mirror import Mirror
from supervisor.loop.pool import Pool
from tests.loop.simulation.board import Wire, client_over
from tests.loop.simulation.scheduling import UNTIL_IDLE, advance

CHORES = ("heartbeat", "tick", "courier")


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


class OrderlyMirror(Mirror):
    """The order of a set of strings differs from one process to the next."""

    async def refresh(self, board, **options):
        self.changed = _SortedSet(self.changed)
        await super().refresh(board, **options)


class _SortedSet(set):
    def __iter__(self):
        return iter(sorted(super().__iter__()))


class Host:
    def __init__(self, name, config, board, promises):
        self.name, self.config, self.board = name, config, board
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
        self.context = Context(self.config, self.store, mirror=OrderlyMirror())
        self.pool = Pool(self.context, self)
        self.daemon = daemon._Daemon(self.context, self.pool, reloader=None, until_idle=False)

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
        return [name for name in self.tasks if name not in CHORES]

    def listen(self):
        """What the link does: connect or disconnect, and pass on the board's events."""
        if not self.is_up:
            return
        if self.wire.is_cut:
            self.context.client = None
            return
        if self.context.client is None:
            self.context.client = self.client
            self.context.mirror.forget()
        else:
            for event in self.board.events_after(self.heard_up_to):
                self.context.mirror.note(event)
        self.heard_up_to = self.board.revision()

    def move(self, name, turns=UNTIL_IDLE):
        """Go on with a job or a chore. A chore that is not under way begins."""
        if self.is_up and name in CHORES and name not in self.tasks:
            self.tasks[name] = self._chore(name)
        try:
            if name in self.tasks and advance(self.tasks[name], turns):
                del self.tasks[name]
        except Crash:
            self.crash()

    def work(self):
        """Every task has its turn."""
        self.listen()
        self.move("tick")
        for job in self.jobs():
            self.move(job)
        self.move("courier")

    def keep_time(self):
        """What the timers do, once a minute has passed."""
        self.listen()
        self.move("heartbeat")
        if self.is_up:
            self.context.mirror.is_listed = False

    async def _chore(self, name):
        with suppress(BoardUnavailable):
            if name == "tick":
                self.pool.reconcile()
                if self.context.client:
                    await self.daemon._pass()
                    self.pool.reconcile()
            elif self.context.client:
                await (courier._carry if name == "courier" else heartbeats.beat)(self.context)
