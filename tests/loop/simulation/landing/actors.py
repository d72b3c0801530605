"""Meerkat's processes, each of which can die at any effect: the supervisor, and the user's commands."""

import subprocess
from contextlib import suppress
from types import SimpleNamespace

from supervisor.foundation.children import Completed
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.actor import Actor
from supervisor.loop.runtime import Topic
from supervisor.workspace.locks import only_reads
from tests.loop.simulation.board import Wire, client_over
from tests.loop.simulation.host import Crash, Host, MortalStore
from tests.loop.simulation.scheduling import UNTIL_IDLE, advance, pause


class Git:
    """Stands in for ``run_briefly``. Anything may happen before a call, and one that writes is an effect."""

    def __init__(self, repository, judge):
        self.repository, self.judge = repository, judge
        self.caller = None  # whoever has the turn
        self.next_call = ()  # the arguments of the call that has last paused

    async def __call__(self, argv, *, cwd, env, stdin=b"", on_output=None, **_limits):
        caller = self.caller
        if not caller.is_up:
            raise Crash
        self.next_call = argv
        await pause()
        effect = (lambda: None) if only_reads(argv[1:]) else caller.effect
        effect()
        before = self.repository.main
        done = subprocess.run(argv, cwd=cwd, env=env, input=stdin, capture_output=True, check=False)
        if self.repository.main != before:
            self.judge.note_landing(before, self.repository.main)
        effect()
        if on_output and done.stdout:
            on_output(done.stdout)
        return Completed(done.returncode, b"" if on_output else done.stdout, done.stderr)


class LandingHost(Host):
    BACKGROUND = (*Host.BACKGROUND, "acceptance")
    is_due = False  # whether CONTINUE_INTERVAL has passed

    def start(self):
        super().start()
        self.supervisor.acceptance._agenda.news.wait = _no_news

    def move(self, name, turns=UNTIL_IDLE):
        self.git.caller = self
        super().move(name, turns)

    def crash(self):
        self.git.caller = self
        super().crash()

    def work(self):
        super().work()
        self.listen()
        self.move("acceptance")

    def wake(self):
        if self.is_up:
            self.supervisor.runtime.changes.publish(Topic.USER_ACTED)

    async def _run_once(self, name):
        if name == "acceptance" and self.is_due:
            self.is_due = False
            await self.supervisor.acceptance._agenda.rest()
        await super()._run_once(name)


async def _no_news(_timeout):
    return False


class Command:
    """One of the user's commands, with a store and a wire of its own."""

    effect = Host.effect

    def __init__(self, host, operation, card, *arguments, **options):
        self.host, self.card = host, card
        self.is_up, self.effects_left = True, None
        self.result = self.refusal = None  # a command that was killed has neither
        self.store = MortalStore(host.config.state, self.effect)
        wire = Wire(self, host.board, SimpleNamespace(WATCHED_WRITES=()))
        board = client_over(wire, Actor("human", "owner"))
        self._task = self._run(operation, host.config, self.store, board, card, *arguments, **options)

    def move(self, turns):
        self.host.git.caller = self
        try:
            has_ended = advance(self._task, turns)
        except Crash:
            has_ended = True
        if has_ended:
            self.end()

    def end(self):
        self.host.git.caller, self.is_up = self, False
        with suppress(Crash):
            self._task.close()
        self.store.db.close()

    async def _run(self, operation, *arguments, **options):
        try:
            self.result = await operation(*arguments, **options)
        except MeerkatError as error:
            self.refusal = error
            return
        self.host.wake()
