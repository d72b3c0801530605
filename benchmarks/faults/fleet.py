"""What the campaign sets up: one board, and supervisors that share nothing else, as if each had a machine."""

import json
import secrets
import shlex
import shutil
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.faults.checkout import Checkout
from benchmarks.faults.plan import SHARED_PROJECT
from benchmarks.faults.service import Service

HERE = Path(__file__).parent
# PATH holds nothing else, so no real agent can be found.
TOOLS = ("git", "sh", "sleep")
SETTINGS = {
    "AGENT_KIND_ORDER": "claude",
    "MAX_CONCURRENCY": "4",
    "PROJECT_CONCURRENCY": "4",
    "RETRY_BACKOFF": "0.2",
    "PING_INTERVAL": "5",  # so that heartbeats race with deliveries
    "KEEP_AWAKE": "no",
}


@dataclass(frozen=True)
class Fleet:
    home: Path
    url: str
    token: str
    records: Path
    board: Service
    supervisors: list[Service]
    checkouts: list[Checkout]

    @property
    def own_projects(self) -> list[str]:
        return [checkout.folder.name for checkout in self.checkouts if checkout.folder.name != SHARED_PROJECT]

    @property
    def services(self) -> list[Service]:
        return [*self.supervisors, self.board]

    def tend(self) -> None:
        for service in self.services:
            service.tend()


def lay_out(home: Path, supervisors: int, seed: int, *, is_confined: bool) -> Fleet:
    tools, records = home / "bin", home / "records"
    tools.mkdir()
    records.mkdir()
    (records / "events").touch()
    (records / "checked").touch()
    for tool in (*TOOLS, "bwrap") if is_confined else TOOLS:
        (tools / tool).symlink_to(shutil.which(tool) or sys.exit(f"The campaign needs {tool} on PATH."))
    url, token = f"http://127.0.0.1:{_free_port()}", f"td_{secrets.token_hex(32)}"
    base = {"HOME": str(home), "PATH": str(tools), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
    shared = base | {"TASKD_URL": url, "TASKD_TOKEN": token}
    agent = shlex.join([sys.executable, "-I", "-S", str(HERE / "agent.py"), str(records), str(seed)])
    settings = {f"MEERKAT_TASKPANEL_{key}": value for key, value in SETTINGS.items()}
    settings["MEERKAT_TASKPANEL_SANDBOX"] = "on" if is_confined else "off"
    hosts = [home / f"host{number}" for number in range(1, supervisors + 1)]
    board = _service(home / "board", ["board", "serve"], shared)
    loops = [_service(host, ["run"], shared | settings | {"TASKD_NO_AUTOSTART": "1"}) for host in hosts]
    for host in hosts:
        # In the environment it would hold for every kind, and a reviewer would be started as codex.
        (host / "config/.env.claude").write_text(f'MEERKAT_TASKPANEL_AGENT_COMMAND="{agent}"\n')
    checkouts = [checkout for host in hosts for checkout in _make_projects(host, base, records)]
    return Fleet(home, url, token, records, board, loops, checkouts)


def _service(host: Path, arguments: list[str], env: dict[str, str]) -> Service:
    (host / "config").mkdir(parents=True)
    return Service(arguments, env | {"MEERKAT_TASKPANEL_CONFIG_DIR": str(host / "config")}, host / "log")


def _make_projects(host: Path, env: dict[str, str], records: Path) -> list[Checkout]:
    """A host has a repository for the project that all hosts work on, and one for a project of its own."""
    checkouts = [Checkout(host / name, env) for name in (SHARED_PROJECT, host.name.replace("host", "own"))]
    for checkout in checkouts:
        checkout.create()
    terms = {
        "base_ref": "main",
        "merge_ref": "main",
        "verify": shlex.join(["sh", str(HERE / "check.sh"), str(records)]),
        # An agent looks into the user's cards/, to record whether its work has landed already.
        "allow_read": [str(HERE), sys.prefix, sys.base_prefix, *(str(each.folder / "cards") for each in checkouts)],
        "allow_write": [str(records)],
    }
    projects = [{"project": each.folder.name, "local_path": str(each.folder), **terms} for each in checkouts]
    (host / "config/projects.json").write_text(json.dumps({"version": 1, "projects": projects}))
    return checkouts


def _free_port() -> int:
    """Below the range for outgoing connections, one of which could take the port while the board is down."""
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", 10_000 + secrets.randbelow(10_000)))
            except OSError:
                continue
            return int(probe.getsockname()[1])
