"""Drives one version of Meerkat through nothing but what is promised: commands, settings, JSON and routes."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from tests.support.waiting import eventually

PREFIX = "MEERKAT_TASKPANEL_"
SETTINGS = {
    "TASKD_PORT": "0",
    "TASKCTL_HUMAN": "Kim",
    f"{PREFIX}WORKFLOW": "yes",
    f"{PREFIX}AGENT_KIND_ORDER": "claude,codex",
    f"{PREFIX}MAX_CONCURRENCY": "20",
    f"{PREFIX}RETRY_BACKOFF": "3000",  # a failed run waits until `meerkat retry`
    f"{PREFIX}MIN_FREE_DISK": "1M",
    f"{PREFIX}MIN_FREE_MEMORY": "1M",
}


class User:
    def __init__(self, home: Path, python: Path | str, resources: ExitStack):
        self.home, self.root = home, home / ".meerkat-taskpanel"
        self.command = [str(python), "-I", "-m", "supervisor"]
        self.http = resources.enter_context(httpx.Client(trust_env=False, timeout=30, verify=False))
        self._resources = resources
        self._log = home / f"supervisor-{'current' if python == sys.executable else 'released'}.log"

    def run(self, *arguments, expect=0, cwd=None):
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            cwd=cwd or self.home,
            env=os.environ | SETTINGS,
            input="",
            capture_output=True,
            text=True,
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert expect in (None, done.returncode), f"{arguments} exited {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout

    def json(self, *arguments, **options):
        return json.loads(self.run("--json", *arguments, **options))

    def start_supervisor(self, **variables):
        with self._log.open("a") as log:
            process = subprocess.Popen(
                [*self.command, "run"], cwd=self.home, env=os.environ | SETTINGS | variables, stdout=log, stderr=log
            )
        self._resources.callback(process.wait)
        self._resources.callback(process.kill)
        eventually(lambda: process.poll() is not None or self.json("status")["supervisor"]["pid"] == process.pid)
        assert process.poll() is None, self.log()
        return process

    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def request(self, method, path, body=None, actor=("human", "Kim")):
        """Build a request to the embedded board."""
        url = json.loads((self.root / ".data/runtime.json").read_text())["url"]
        headers = {
            "Authorization": f"Bearer {(self.root / '.data/token').read_text().strip()}",
            "X-Taskctl-Actor": json.dumps({"kind": actor[0], "id": actor[1]}),
        }
        return self.http.build_request(method, url + path, json=body, headers=headers)

    def api(self, method, path, body=None, **options):
        answer = self.http.send(self.request(method, f"/api/v1{path}", body, **options)).json()
        assert answer["ok"], answer
        return answer["data"]

    def task(self, card):
        return self.api("GET", f"/tasks/{card}")["task"]


@contextmanager
def user_of(home: Path, python: Path | str = sys.executable):
    with ExitStack() as resources:
        user = User(home, python, resources)
        try:
            yield user
        except BaseException:
            print(user.log())  # pytest shows it
            raise
    assert "Traceback" not in user.log(), user.log()
