"""The faults: what is killed next, and how. The seed fixes their order, but the scheduler decides what they meet."""

import random
import re
from collections import Counter
from itertools import cycle, islice

from benchmarks.faults import victims
from benchmarks.faults.fleet import Fleet
from benchmarks.faults.scratch import command_of

# Most calls of git only read, so some kills wait for a rarer one. Each pattern is searched for in the command line.
GIT_KILLS = {
    "git fast-forwarding": r" merge .*--ff-only",
    "git committing": r" commit ",
    "git writing": r" (add|branch|checkout|cherry-pick|fetch|init|merge|read-tree|reset|update-ref|worktree) ",
    "git": r"^\S",
}
# A keeper's moment between its agent's write and its own is too short for a random kill to find often. A stalled keeper
# is stopped for a while before it is killed, as one that is starved of memory would be.
KILLS = ("supervisor", "keeper", "stalled keeper", "board", *GIT_KILLS, "supervisor", "keeper")
OUTAGES = ("board kept down", "board frozen")
KILLS_PER_OUTAGE = 25
RESTART_SECONDS = (0.05, 0.6)
OUTAGE_SECONDS = (2, 5)
STALL_SECONDS = (0.05, 0.4)
AIMED_WATCHES = 8  # after so many misses any git will do, or the cards could run out first


class Chaos:
    def __init__(self, fleet: Fleet, kills: int, extra_git_kills: int, chance: random.Random) -> None:
        self.fleet, self.chance = fleet, chance
        self.planned = [*islice(cycle(KILLS), kills), *islice(cycle(GIT_KILLS), extra_git_kills)]
        self.planned += OUTAGES * -(-kills // (KILLS_PER_OUTAGE * len(OUTAGES)))
        chance.shuffle(self.planned)
        self.total = len(self.planned)
        self.hits: Counter[str] = Counter()
        self._misses = 0

    @property
    def progress(self) -> float:
        return self.hits.total() / self.total if self.total else 1

    def strike(self, *, is_behind: bool) -> bool:
        """Try the next fault. It stays next until it has hit a live process."""
        if self.planned[-1] in GIT_KILLS and (is_behind or self._misses >= AIMED_WATCHES):
            self.planned[-1] = "git"
        if has_hit := self._inflict(self.planned[-1]):
            self.hits[self.planned.pop()] += 1
        self._misses = 0 if has_hit else self._misses + 1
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
            case "keeper" | "stalled keeper":
                keepers, stall = victims.keepers(fleet), 0 if fault == "keeper" else chance.uniform(*STALL_SECONDS)
                return bool(keepers) and victims.kill(chance.choice(keepers), stall)
        gits = victims.new_gits(fleet)
        return any(victims.kill(git) for git in gits if re.search(GIT_KILLS[fault], command_of(git)))
