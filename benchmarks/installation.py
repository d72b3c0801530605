"""A real supervisor and embedded board in a temporary home, with one plain folder as its project."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmarks.faults.scratch import scratch_home

MEERKAT = [sys.executable, "-I", "-m", "supervisor"]
PROJECT = "work"
RECONNECT_AFTER = 60  # before the board closes an idle connection


@dataclass
class Installation:
    home: Path
    settings: dict[str, str]
    _used_at: float = 0

    @property
    def env(self) -> dict[str, str]:
        named = {f"MEERKAT_TASKPANEL_{key}": value for key, value in self.settings.items()}
        return {"HOME": str(self.home), "PATH": os.defpath, "TASKD_PORT": "0", **named}

    @property
    def root(self) -> Path:
        return self.home / ".meerkat-taskpanel"

    def __call__(self, *arguments: str) -> str:
        return subprocess.run([*MEERKAT, *arguments], env=self.env, check=True, capture_output=True, text=True).stdout

    @cached_property
    def pointer(self) -> Any:
        return json.loads((self.root / ".data/runtime.json").read_text())

    @cached_property
    def _connection(self) -> tuple[HTTPConnection, dict[str, str]]:
        token = Path(self.pointer["tokenFile"]).read_text().strip()
        return HTTPConnection("127.0.0.1", self.pointer["port"]), {"authorization": f"Bearer {token}"}

    def api(self, method: str, path: str, body: object = None) -> Any:
        connection, headers = self._connection
        if time.monotonic() - self._used_at > RECONNECT_AFTER:
            connection.close()
        self._used_at = time.monotonic()
        connection.request(method, f"/api/v1{path}", body and json.dumps(body).encode(), headers)
        return json.load(connection.getresponse())["data"]

    def post(self, script: str, **fields: object) -> str:
        card = {"project_id": PROJECT, "title": "A script", "acceptance_mode": "human", "meta": {"run": script}}
        return str(self.api("POST", "/tasks", card | fields)["task"]["identifier"])

    def counts(self) -> dict[str, int]:
        return dict(self.api("GET", "/digest?limit=0")["counts"])

    @contextmanager
    def supervised(self) -> Iterator[subprocess.Popen[bytes]]:
        with subprocess.Popen([*MEERKAT, "run"], env=self.env, stderr=subprocess.DEVNULL) as supervisor:
            try:
                wait_until(lambda: json.loads(self("status", "--json"))["dashboard_url"])
                yield supervisor
            finally:
                supervisor.terminate()


@contextmanager
def installation(**settings: str) -> Iterator[Installation]:
    with scratch_home(keep=False) as home:
        (home / PROJECT).mkdir()
        meerkat = Installation(home, settings)
        meerkat("project", "add", str(home / PROJECT))
        yield meerkat


def wait_until(condition: Callable[[], object], timeout: float = 900) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {timeout} s")
        time.sleep(0.05)


def seconds_of(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began
