"""``dashboard.json``: the dashboard's token, and where the supervisor serves it."""

import secrets
from dataclasses import asdict, dataclass, replace

from loopstate.files import read_json_object, write_json
from loopstate.paths import StateDir

VERSION = 2  # under version 1, browsers held the token as a cookie
_TICKETS = "dashboard-tickets.json"


@dataclass(frozen=True)
class Dashboard:
    token: str
    port: int = 0
    pid: int | None = None  # of the supervisor that listens there, if it still lives

    @classmethod
    def new(cls) -> "Dashboard":
        return cls(secrets.token_hex(32))

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/"


def read_dashboard(state: StateDir) -> Dashboard | None:
    match read_json_object(state.dashboard):
        case {"token": str(token), "port": int(port), "pid": pid} if len(token) >= 32 and 0 <= port < 2**16:
            return Dashboard(token, port, pid)
    return None


def used_tickets(state: StateDir) -> set[str]:
    """Those of sign-in links. They are kept so that a link works once across a restart too."""
    found = (read_json_object(state.dashboard.with_name(_TICKETS)) or {}).get("used")
    return set(map(str, found)) if isinstance(found, list) else set()


def save_used_tickets(state: StateDir, tickets: set[str]) -> None:
    write_json(state.dashboard.with_name(_TICKETS), {"version": 1, "used": sorted(tickets)}, durable=False)


def dashboard_to_serve(state: StateDir) -> Dashboard:
    """Return the recorded dashboard, or a new one. The token of a version 1 file is first replaced, in the file too.

    Browsers still send that token to every server on 127.0.0.1, so it must open nothing.
    """
    known = read_dashboard(state)
    if known and (read_json_object(state.dashboard) or {}).get("version", 1) == 1:
        return publish_dashboard(state, Dashboard.new(), known.port, None)
    return known or Dashboard.new()


def publish_dashboard(state: StateDir, dashboard: Dashboard, port: int, pid: int | None) -> Dashboard:
    dashboard = replace(dashboard, port=port, pid=pid)
    write_json(state.dashboard, {"version": VERSION, **asdict(dashboard)}, durable=False)
    return dashboard
