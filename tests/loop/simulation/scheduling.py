"""Time, and tasks that go on only when they are told to. There is no event loop, so every interleaving is a choice."""

import itertools
import sys
import time
import types
import uuid
from contextlib import nullcontext

import anyio

# Before any real file's times, so a plain folder always counts as changed by its agent.
EPOCH = 1_000_000_000.0
BRIEF_SLEEP = 0.05
UNTIL_IDLE = 500  # turns


@types.coroutine
def pause(*, is_idle=False):
    """Let others go first. An idle task has nothing to do until one of them has."""
    yield is_idle


def advance(task, turns):
    """Return whether the task has ended."""
    try:
        for _ in range(turns):
            if task.send(None):
                break
    except StopIteration:
        return True
    return False


def complete(task):
    try:
        while True:
            task.send(None)
    except StopIteration as end:
        return end.value


class Clock:
    def __init__(self):
        self.now = EPOCH

    def read(self):
        return self.now


class Lock:
    is_held = False

    async def __aenter__(self):
        while self.is_held:
            await pause(is_idle=True)
        self.is_held = True

    async def __aexit__(self, *_):
        self.is_held = False


class StandIn:
    """A module with some of its names replaced."""

    def __init__(self, module, **names):
        vars(self).update(names, _module=module)

    def __getattr__(self, name):
        return getattr(self._module, name)


class Log:
    """Background tasks swallow their errors. Those that the code did not expect are kept here."""

    def __init__(self):
        self.surprises = []

    def error(self, *_, exc_info=False, **__):
        if exc_info:
            self.surprises.append(sys.exception())

    debug = info = warning = error


def take_over(patch, clock, log):
    """Only Meerkat's modules see the stand-ins. Pytest and hypothesis keep the real clock."""
    serials = itertools.count(1)
    stand_ins = {
        "time": StandIn(time, time=clock.read, monotonic=clock.read),
        "uuid": StandIn(uuid, uuid4=lambda: uuid.UUID(int=next(serials), version=4)),
        "anyio": StandIn(
            anyio,
            sleep=lambda seconds: pause(is_idle=seconds > BRIEF_SLEEP),
            current_time=clock.read,
            fail_after=nullcontext,
            CancelScope=lambda shield: nullcontext(),
            Lock=Lock,
            lowlevel=types.SimpleNamespace(checkpoint=pause),
            to_thread=types.SimpleNamespace(run_sync=_in_this_thread),
        ),
    }
    for name, module in list(sys.modules.items()):
        if name.startswith(("supervisor.", "loopstate.")):
            for attribute, stand_in in stand_ins.items():
                if vars(module).get(attribute) is sys.modules[attribute]:
                    patch.setattr(module, attribute, stand_in)
            if name.startswith("supervisor.loop.") and hasattr(module, "log"):
                patch.setattr(module, "log", log)


async def _in_this_thread(function, *arguments):
    await pause()
    return function(*arguments)
