"""The supervisor is killed at every write that it makes to the board, and the night ends as if it never was."""

import os
import subprocess
import threading

import pytest

from tests.loop.acceptance.test_review import REWORKED
from tests.support.meerkat import COMMAND
from tests.support.relay import Relay
from tests.support.repositories import git


class Killer:
    """Kills at the first sight of each write, so that a repeat after the restart gets through."""

    def __init__(self, moment):
        self.moment, self.seen, self.victim, self.lock = moment, set(), None, threading.Lock()

    def __call__(self, moment, write):
        with self.lock:
            if moment != self.moment or write in self.seen or self.victim is None:
                return False
            self.seen.add(write)
            self.victim.kill()
            self.victim = None
            return True

    def run_until_idle(self, env):
        for _ in range(100):
            self.victim = process = subprocess.Popen([*COMMAND, "run", "--until-idle"], env={**os.environ, **env})
            if process.wait() != -9:
                self.victim = None
                assert process.returncode == 0
                return
        pytest.fail("The supervisor makes no progress.")


def end_state(meerkat, card, repo, worker, reviewer):
    def comments(each):
        return [comment["body"] for comment in meerkat.api("GET", f"/tasks/{each}/comments")["comments"]]

    cards = sorted(meerkat.api("GET", "/tasks")["tasks"], key=lambda task: task["identifier"])
    return {
        "cards": [(task["status"], task["review_round"]) for task in cards],
        "reports": len(meerkat.api("GET", f"/tasks/{card}/reports")["reports"]),
        "rejections": sum("Add the file fixed." in body for body in comments(card)),
        "agent starts": [len(worker.calls()), len(reviewer.reviews())],
        "files": git(repo, "ls-tree", "--name-only", "main").split(),
        "worktrees": [path.name for path in (repo / ".worktrees").glob("SHOP*")],
    }


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    ("moment", "mode"), [("never", "auto"), ("before", "auto"), ("after", "auto"), ("after", "human")]
)
def test_the_workflow_ends_the_same_wherever_it_is_killed(meerkat, stub, reviewer, repo, moment, mode):
    card = meerkat.add(repo, "Write", "--body", REWORKED, "--accept", mode, "--verify", "test -f work.txt")
    relay = Relay(meerkat.pointer["url"])
    relay.stops_at = killer = Killer(moment)
    meerkat.configure(ALLOW_BOARD_COMMANDS="yes")
    env = meerkat.env | {"TASKD_URL": relay.url, "TASKD_TOKEN": meerkat.token}
    try:
        killer.run_until_idle(env)
        if mode == "human":
            meerkat("accept", card, "--no-wait", env=env)
            killer.run_until_idle(env)
    finally:
        relay.end()

    assert end_state(meerkat, card, repo, stub, reviewer) == {
        "cards": [("done", None), ("done", 1), ("done", 2)],
        "reports": 2,
        "rejections": 1,
        "agent starts": [2, 2],
        "files": ["README.md", "fixed", "work.txt"],
        "worktrees": [],
    }
    assert len(killer.seen) >= 20 or moment == "never"
