"""A real supervisor in a scratch HOME, whose one project is a copy of a repository, and whose agent is a stand-in."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.faults.scratch import scratch_home
from benchmarks.installation import PROJECT, Installation
from benchmarks.replay.edits import Edit
from benchmarks.replay.repositories import Repository
from loopstate.lifecycle.record import CardWarning, Work
from loopstate.lifecycle.states import Phase
from loopstate.paths import StateDir
from loopstate.store import Store, open_store
from supervisor.foundation.text import one_line

CARD_SECONDS = 900
TICK_SECONDS = 0.5
TICKS_BETWEEN_LOOKS = 80
TOOLS = ("git", "make", "gcc", "node", "npm")
SETTINGS = {
    "AGENT_KIND_ORDER": "claude",
    "AGENT_COMMAND": shlex.join(["sh", str(Path(__file__).with_name("agent.sh"))]),
    "HOLD_ON_WARNINGS": "yes",
    "RETRY_BACKOFF": "0.1",
    "KEEP_AWAKE": "no",
}
WRAPPERS = {
    "python": f'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec {shlex.quote(sys.executable)} "$@"',
    "nyc": 'exec "$@"',  # it would only measure coverage, for which qs sets no limit
}
OUTCOMES = {"warning": "held", "base_fails": "its base fails"}  # by what the card waits for


@dataclass(frozen=True)
class Result:
    outcome: str
    warnings: Sequence[CardWarning] = ()
    new_tests: str | None = None
    extra_runs: int = 0
    changed: Sequence[str] = ()


class Stage(Installation):
    @property
    def env(self) -> dict[str, str]:
        path = os.pathsep.join([str(self.home / "bin"), os.defpath])
        quiet = {"GIT_CONFIG_NOSYSTEM": "1", "LANG": "C.UTF-8"}
        return super().env | quiet | {"PATH": path, "TMPDIR": str(self.home / "tmp")}

    @property
    def checkout(self) -> Path:
        return self.home / PROJECT

    def git(self, *arguments: str) -> str:
        command = ["git", "-C", str(self.checkout), *arguments]
        return subprocess.run(command, env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    def plant(self, head: str, check: str, fault: Edit, cover: Edit) -> tuple[str, bool]:
        """Return a commit with both edits, and whether the check fails with the fault alone."""
        self.git("reset", "--quiet", "--hard", head)
        fault(self.checkout)
        run = subprocess.run(check, shell=True, cwd=self.checkout, env=self.env, capture_output=True, check=False)
        self.git("clean", "-qfdx", "--exclude", ".worktrees")
        cover(self.checkout)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Tidy up")
        return self.git("rev-parse", "HEAD"), run.returncode != 0

    def deliver(self, commit: str) -> Result:
        """Take one card from the commit's parent to the commit."""
        self.git("reset", "--quiet", "--hard", f"{commit}^")
        self.git("branch", "--force", "wanted", commit)
        fields = {"project_id": PROJECT, "title": "Replay a commit", "acceptance_mode": "off"}
        card = self.api("POST", "/tasks", fields)["task"]["identifier"]
        with open_store(StateDir(self.root / "loop"), create=False) as store:
            outcome = self._outcome(card, store)
            job = store.jobs.named(card)
            runs = store.ledger.runs_of(job.id) if job else ()
        if outcome not in ("landed", "held"):
            self("cancel", card)
        work, extra_runs = job.work if job else Work(), sum(run.phase == Phase.CROSS_CHECK for run in runs)
        changed = self.git("diff", "--name-only", "--no-renames", f"{commit}^", commit).splitlines()
        return Result(outcome, work.warnings, work.new_tests, extra_runs, changed)

    def _outcome(self, card: str, store: Store) -> str:
        """Wait for it. `show` is slow, so it is asked only when the card may have come to rest."""
        for tick in range(1, round(CARD_SECONDS / TICK_SECONDS)):
            time.sleep(TICK_SECONDS)
            status, job = self.api("GET", f"/tasks/{card}")["task"]["status"], store.jobs.named(card)
            if status == "done":
                return "landed"
            may_be_held = status == "in_review" and job and any(each.holds for each in job.work.warnings)
            if may_be_held or status == "blocked" or tick % TICKS_BETWEEN_LOOKS == 0:
                shown = json.loads(self("show", card, "--json"))
                if outcome := OUTCOMES.get((shown["wait"] or {}).get("code", "")):
                    return outcome
                if shown["status"] == "blocked":
                    return f"blocked ({one_line(shown['waiting'] or '', 120)})"
        return "timed out"


@contextmanager
def stage(clones: Path, repository: Repository) -> Iterator[Stage]:
    with scratch_home(keep=False) as home:
        meerkat = Stage(home, SETTINGS)
        for folder in ("bin", "tmp", PROJECT):
            (home / folder).mkdir()
        for tool in TOOLS:
            (home / "bin" / tool).symlink_to(shutil.which(tool) or sys.exit(f"The replay needs {tool} on PATH."))
        for name, command in WRAPPERS.items():
            (home / "bin" / name).write_text(f"#!/bin/sh\n{command}\n")
            (home / "bin" / name).chmod(0o755)
        (home / "node_modules").symlink_to(clones / "node_modules")  # node finds it from every worktree
        (home / ".npmrc").write_text("update-notifier=false\n")
        (home / ".gitconfig").write_text("[user]\nname = Replay\nemail = replay@example.com\n")
        meerkat.git("init", "--quiet", "--initial-branch", "main")
        meerkat.git("pull", "--quiet", "--no-tags", str(clones / repository.name), repository.head)
        terms = "--setup", "", "--verify", repository.check, "--base-ref", "main", "--merge-ref", "main"
        meerkat("project", "add", str(meerkat.checkout), *terms)
        with meerkat.supervised():
            yield meerkat
