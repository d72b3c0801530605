"""The faults: what is killed next, and how. The seed fixes their order, but the scheduler decides what they meet."""

import os
import random
import time
from collections import Counter
from contextlib import suppress

import psutil

from benchmarks.faults.fleet import Fleet
from benchmarks.faults.scratch import command_of, processes_under

# A keeper's moment between its agent's write and its own is too short for a random kill to find often. A stalled keeper
# is stopped for a while before it is killed, as one that is starved of memory would be.
KILLS = ("keeper", "supervisor", "stalled keeper", "board", "keeper", "supervisor", "stalled keeper")
OUTAGES = ("board kept down", "board frozen")
KILLS_PER_OUTAGE = 25
RESTART_SECONDS = (0.05, 0.6)
OUTAGE_SECONDS = (2, 5)
STALL_SECONDS = (0.05, 0.4)


class Chaos:
    def __init__(self, fleet: Fleet, kills: int, chance: random.Random) -> None:
        self.fleet, self.chance = fleet, chance
        self.planned = [KILLS[turn % len(KILLS)] for turn in range(kills)]
        self.planned += OUTAGES * -(-kills // (KILLS_PER_OUTAGE * len(OUTAGES)))
        chance.shuffle(self.planned)
        self.total = len(self.planned)
        self.hits: Counter[str] = Counter()

    @property
    def progress(self) -> float:
        return self.hits.total() / self.total if self.total else 1

    def strike(self) -> bool:
        """Try the next fault. It stays next until it has hit a live process."""
        if has_hit := self._inflict(self.planned[-1]):
            self.hits[self.planned.pop()] += 1
        return has_hit

    def _inflict(self, fault: str) -> bool:
        fleet, chance = self.fleet, self.chance
        match fault:
            case "supervisor":
                return chance.choice(fleet.supervisors).kill(chance.uniform(*RESTART_SECONDS))
            case "board":
                return fleet.board.kill(chance.uniform(*RESTART_SECONDS))
            case "board kept down":
                return fleet.board.kill(chance.uniform(*OUTAGE_SECONDS))
            case "board frozen":
                return fleet.board.freeze(chance.uniform(*OUTAGE_SECONDS))
            case _:
                return self._kill_keeper(is_stalled=fault == "stalled keeper")

    def _kill_keeper(self, *, is_stalled: bool) -> bool:
        keepers = [each for each in processes_under(self.fleet.home) if _is_keeper(each)]
        if not keepers:
            return False
        keeper = self.chance.choice(keepers)
        with suppress(psutil.NoSuchProcess):
            # Stopped, it cannot end by itself between our look and our kill.
            keeper.suspend()
            if is_stalled:
                time.sleep(self.chance.uniform(*STALL_SECONDS))
            is_live = bool(command_of(keeper))
            keeper.kill()
            return is_live
        return False


def _is_keeper(process: psutil.Process) -> bool:
    """A keeper leads its session. What it has forked shows the same command line, and does not."""
    try:
        return "keeper/program.py" in command_of(process) and os.getsid(process.pid) == process.pid
    except ProcessLookupError:
        return False
