"""Keepers and their commands, in memory. They hold the card's real lock and write real files into the run's folder."""

import json
import os
import signal
import uuid
from contextlib import contextmanager
from enum import Enum

from supervisor.keeper import client
from tests.loop.simulation.scheduling import pause

WORK_SCRIPT = "make chore"
CHECK_SCRIPT = "make test"
TOKENS_PER_MESSAGE = 100


class Fate(Enum):
    """What becomes of a command whose keeper is killed."""

    DIES = "dies"
    SURVIVES = "survives"
    HIDES = "survives, and cannot be identified"


class Process:
    """A keeper with its command, and the command's own record of what it did."""

    returncode = 0

    def __init__(self, host, folder, command, card_lock, clock, serial):
        self.host, self.folder, self.clock = host, folder, clock
        self.cwd, self.env = command.cwd, command.env
        self.card = command.env["MEERKAT_CARD"]
        self.is_agent, self.is_check = command.script is None, command.script == CHECK_SCRIPT
        self.lock = os.dup(card_lock)
        self.has_keeper = self.is_alive = True
        self.is_hidden = False
        self.watchers, self.watched_at, self.unwatched_limit = 0, clock.now, command.unwatched_limit
        self.stopped_for = self.exit_code = None
        self.succeeded = None  # until it has come to its own end
        self.tokens = 0
        folder.path.mkdir()
        folder.started.write_text("{}")
        if self.is_agent:
            argv = list(command.argv)
            conversation = argv[argv.index("--resume") + 1] if "--resume" in argv else str(uuid.UUID(int=serial))
            self._print(type="system", subtype="init", session_id=conversation)
            self._speak()

    def __repr__(self):
        return f"{self.folder.path.name} on {self.host}"

    def wait(self):
        assert not self.has_keeper, "the supervisor would block on a live keeper"

    def finish(self, *, well, lingers=False, says="Over."):
        """An agent that lingers has given its result, and has yet to exit."""
        if self.stopped_for and not self.is_agent:
            return self.obey()
        if self.succeeded is None:
            self.succeeded = well
            if self.is_agent:
                self._speak()
                self._print(type="result", is_error=not well, result=says, usage={"output_tokens": self.tokens})
        return None if lingers and self.is_agent else self._exit(0 if self.succeeded else 1)

    def lose_keeper(self, fate):
        self.has_keeper, self.is_hidden = False, fate is Fate.HIDES
        if fate is Fate.DIES:
            self.die()

    def obey(self):
        """Do what the time that has passed asks for."""
        if self.watchers and self.has_keeper:
            self.watched_at = self.clock.now
        if self.clock.now - self.watched_at >= self.unwatched_limit:
            self.stopped_for = self.stopped_for or client.Stop.UNWATCHED
            # Nothing on its host can be asked to end it, so we let it die of its broken pipe.
            if not self.has_keeper:
                self.die()
        if self.has_keeper and self.stopped_for:
            self._exit(-signal.SIGTERM)

    def die(self):
        if self.is_alive:
            os.close(self.lock)
        self.is_alive = self.has_keeper = False

    def _exit(self, code):
        self.exit_code = int(code)
        record = {"code": self.exit_code, "stopped_for": self.stopped_for or "", "ended_at": self.clock.now}
        (self.folder.path / "exit.json").write_text(json.dumps(record))
        self.die()

    def _speak(self):
        self.tokens += TOKENS_PER_MESSAGE
        content, usage = [{"type": "text", "text": "Working."}], {"output_tokens": TOKENS_PER_MESSAGE}
        self._print(type="assistant", message={"id": f"m{self.tokens}", "content": content, "usage": usage})

    def _print(self, **record):
        with (self.folder.path / "output.000000000000000").open("a") as output:
            output.write(json.dumps(record) + "\n")


class ProgressPipe:
    def __init__(self, process):
        self.process = process

    async def wait(self, timeout):
        if self.process and self.process.has_keeper and timeout:
            await pause(is_idle=True)
        return bool(self.process and self.process.has_keeper)


class Keepers:
    """Stands in for ``supervisor.keeper``."""

    def __init__(self, hosts, clock, promises):
        self.hosts, self.clock, self.promises = hosts, clock, promises
        self.processes = {}

    def holders_of(self, _lock):
        return ["a stranger"]

    def living(self):
        return [process for process in self.processes.values() if process.is_alive]

    def kept(self):
        return [process for process in self.processes.values() if process.has_keeper]

    def start(self, folder, command, card_lock, fork_server):
        host = self._host_of(folder)
        host.effect()
        process = Process(host.name, folder, command, card_lock, self.clock, len(self.processes) + 1)
        self.promises.note_start(process)
        self.processes[folder] = process
        host.effect()
        return process

    def stop(self, folder, reason):
        """The run ends a little later, as a real one does."""
        host, process = self._host_of(folder), self.processes.get(folder)
        host.effect()
        if has_keeper := bool(process and process.has_keeper):
            process.stopped_for = process.stopped_for or reason
        host.effect()
        return has_keeper

    @contextmanager
    def watching(self, folder):
        if (process := self.processes.get(folder)) is None:
            yield ProgressPipe(None)
            return
        process.watchers += 1
        try:
            yield ProgressPipe(process)
        finally:
            process.watchers -= 1

    async def end_survivors(self, folder):
        await pause()
        self._host_of(folder).effect()
        if (process := self.processes.get(folder)) and not process.is_hidden:
            process.die()

    def _host_of(self, folder):
        return next(host for host in self.hosts if host.config.state.runs == folder.path.parent)
