"""The real ``meerkat`` command, driven as a user drives it, in a test's scratch HOME."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import httpx

from loopstate.paths import StateDir
from loopstate.store import open_store
from supervisor.loop import control
from tests.support.waiting import eventually

COMMAND = [sys.executable, "-I", "-m", "supervisor"]
PREFIX = "MEERKAT_TASKPANEL_"


@dataclass
class Meerkat:
    home: Path
    root: Path
    # Port 0, so that no test meets another's board, or the developer's own. All else but the pauses is as users get it.
    env: dict = field(default_factory=lambda: {"TASKD_PORT": "0", f"{PREFIX}RETRY_BACKOFF": "0.05"})
    supervisors: list = field(default_factory=list)

    @property
    def state(self):
        return StateDir(self.root / "loop")

    def __call__(self, *arguments, cwd=None, expect=0, stdin=None, env=None):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, **self.env, **(env or {})},
            input=stdin or "",
            capture_output=True,
            text=True,
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert expect is None or done.returncode == expect, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def configure(self, **settings):
        self.env |= {PREFIX + key: str(value) for key, value in settings.items()}

    def add(self, folder, title="Do it", *options):
        return self("add", *options, "--", title, cwd=folder).stdout.strip()

    def show(self, card):
        return self.json("show", card)

    def run_until_idle(self):
        return self("run", "--until-idle")

    def start(self, *arguments):
        log = self.home / f"supervisor-{self.root.name}-{len(self.supervisors)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*COMMAND, "run", *arguments], env={**os.environ, **self.env}, stdout=output, stderr=output
            )
        self.supervisors.append((process, log))
        eventually(lambda: control.is_running(self.state) or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process

    def kill(self, how=signal.SIGKILL):
        process, _ = self.supervisors[-1]
        process.send_signal(how)
        return process.wait(timeout=60)

    def log(self):
        return "".join(log.read_text() for _, log in self.supervisors)

    def end(self):
        for process, _ in self.supervisors:
            process.kill()
            process.wait()
        if "_http" in vars(self):
            self._http.close()
        print(self.log())  # pytest shows it when the test has failed

    @property
    def pointer(self):
        return json.loads((self.root / ".data/runtime.json").read_text())

    @property
    def token(self):
        return (self.root / ".data/token").read_text().strip()

    @cached_property
    def _http(self):
        return httpx.Client(trust_env=False, timeout=30, verify=False)  # loading certificates is slow

    def api(self, method, path, body=None, actor=None):
        """Ask the embedded board directly, which is much quicker than a command."""
        headers = {"Authorization": f"Bearer {self.token}", **(actor.header() if actor else {})}
        answer = self._http.request(method, f"{self.pointer['url']}/api/v1{path}", json=body, headers=headers).json()
        assert answer["ok"], answer
        return answer["data"]

    def post(self, project, title="Do it", *, meta=None, **fields):
        """A quicker ``add``. As there, the card waits for a human, where the board's own default would land it."""
        card = {"project_id": project, "title": title, "meta": meta or {}, "acceptance_mode": "human", **fields}
        return self.api("POST", "/tasks", card)["task"]["identifier"]

    def task(self, card):
        return self.api("GET", f"/tasks/{card}")["task"]

    def status_of(self, card):
        return self.task(card)["status"]

    def reaches(self, card, status):
        return eventually(lambda: self.status_of(card) == status)

    def waits_for(self, card, code, *, saying=""):
        """One code can have several reasons in turn, so ``saying`` names the one to wait for."""
        return eventually(
            lambda: (wait := self.show(card)["wait"]) and wait["code"] == code and saying in wait["text"] and wait
        )

    def report(self, card):
        return self.api("GET", f"/tasks/{card}/reports")["reports"][-1]

    def job(self, card):
        with open_store(self.state, create=False) as store:
            return store.queue.job_named(card)

    def runs(self, card, phase="work"):
        with open_store(self.state, create=False) as store:
            job = store.queue.job_named(card)
            return [run for run in store.ledger.runs_of(job.id) if run.phase == phase] if job else []

    def collect_alerts(self):
        """Set NOTIFY, and return a function that reads what has been sent to it."""
        self.configure(NOTIFY=f"cat >> {self.home}/alerts")
        file = self.home / "alerts"
        return lambda: file.read_text() if file.exists() else ""
