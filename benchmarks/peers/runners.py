"""Each runner, started in a home of its own with eight slots, and driven through its cheapest interface."""

import json
import os
import socket
import subprocess
import xmlrpc.client
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmarks.faults.scratch import scratch_home
from benchmarks.installation import Installation, installation, wait_until
from benchmarks.peers.tools import PUEUE, PYTHON_PEERS

SLOTS = 8
HUEY_TASKS = """
import subprocess, sys
from huey import SqliteHuey

huey = SqliteHuey(filename="huey.db")

@huey.task()
def run(script):
    return subprocess.run(["sh", "-c", script]).returncode

def submit_each_line():
    for line in sys.stdin:
        run(line)
        print(flush=True)
"""
SUPERVISORD_CONFIG = f"""
[supervisord]
nodaemon = true
childlogdir = %(here)s
[unix_http_server]
file = %(here)s/socket
[supervisorctl]
serverurl = unix://%(here)s/socket
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
[program:job]
command = sh %(here)s/%(process_num)d.sh
process_name = %(process_num)d
numprocs = {SLOTS}
autostart = false
autorestart = false
startsecs = 0
"""


@dataclass(frozen=True)
class Runner:
    name: str
    home: Path  # all of its processes have this HOME
    submit: Callable[[str], object]
    is_drained: Callable[[], bool] = lambda: True  # its own bookkeeping, after the last script has run
    command: Callable[..., object] | None = None
    client_pid: int | None = None  # ours to submit with, and no part of the runner


def _env(home: Path) -> dict[str, str]:
    return {"HOME": str(home), "PATH": os.defpath, "TMPDIR": str(home), "TS_SLOTS": str(SLOTS)}


def _command(home: Path, *program: object) -> Callable[..., subprocess.CompletedProcess[bytes]]:
    # No pipe for its output: task-spooler's client leaves a child that would hold it open.
    return lambda *words: subprocess.run(
        [*map(str, program), *words], env=_env(home), cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


@contextmanager
def _daemon(home: Path, *argv: object, streams: int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[bytes]]:
    options: dict[str, Any] = {"stdin": streams, "stdout": streams, "stderr": subprocess.DEVNULL, "bufsize": 0}
    with subprocess.Popen(list(map(str, argv)), env=_env(home), cwd=home, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def meerkat_installation() -> Iterator[Installation]:
    with installation(MAX_CONCURRENCY=str(SLOTS), PROJECT_CONCURRENCY=str(SLOTS)) as meerkat:
        yield meerkat


def meerkat_runner(meerkat: Installation) -> Runner:
    return Runner("Meerkat", meerkat.home, meerkat.post, lambda: meerkat.counts().keys() <= {"in_review"}, meerkat)


@contextmanager
def pueue() -> Iterator[Runner]:
    with scratch_home(keep=False) as home, _daemon(home, PUEUE / "pueued"):
        command = _command(home, PUEUE / "pueue")
        wait_until(lambda: command("parallel", str(SLOTS)).returncode == 0)

        def is_drained() -> bool:
            listed = subprocess.check_output([PUEUE / "pueue", "status", "--json"], env=_env(home))
            return all("Done" in task["status"] for task in json.loads(listed)["tasks"].values())

        yield Runner("pueue", home, lambda script: command("add", "--", script), is_drained, command)


@contextmanager
def huey() -> Iterator[Runner]:
    with scratch_home(keep=False) as home:
        (home / "tasks.py").write_text(HUEY_TASKS)
        submitter = (PYTHON_PEERS / "python", "-c", "import tasks; tasks.submit_each_line()")
        with _daemon(home, *submitter, streams=subprocess.PIPE) as client:

            def submit(script: str) -> None:
                assert client.stdin
                assert client.stdout
                client.stdin.write(f"{script}\n".encode())
                client.stdout.readline()

            submit("true")  # makes the database
            with _daemon(home, PYTHON_PEERS / "huey_consumer", "tasks.huey", "--workers", SLOTS):
                yield Runner("huey", home, submit, client_pid=client.pid)


class _OverSocket(xmlrpc.client.Transport):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.line = HTTPConnection("localhost")
        self.line.sock = socket.socket(socket.AF_UNIX)
        self.line.sock.connect(str(path))

    def make_connection(self, host: object) -> HTTPConnection:
        return self.line


@contextmanager
def supervisord() -> Iterator[Runner]:
    """It has no queue, so a script waits here for one of eight programs to be free."""
    with scratch_home(keep=False) as home:
        (home / "supervisord.conf").write_text(SUPERVISORD_CONFIG)
        with _daemon(home, PYTHON_PEERS / "supervisord", "-c", "supervisord.conf"):
            command = _command(home, PYTHON_PEERS / "supervisorctl", "-c", "supervisord.conf")
            wait_until(lambda: command("pid").returncode == 0)
            server: Any = xmlrpc.client.ServerProxy("http://localhost", _OverSocket(home / "socket")).supervisor
            free: list[str] = []

            def submit(script: str) -> None:
                while not free:
                    free.extend(program["name"] for program in server.getAllProcessInfo() if not program["pid"])
                (home / f"{free[-1]}.sh").write_text(script)
                server.startProcess(f"job:{free.pop()}", False)

            yield Runner("supervisord", home, submit, command=command)


@contextmanager
def task_spooler() -> Iterator[Runner]:
    with scratch_home(keep=False) as home:
        command = _command(home, "tsp")
        command()
        yield Runner("task-spooler", home, lambda script: command("sh", "-c", script))
