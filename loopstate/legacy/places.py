"""Where the Node loop keeps its state. Every command asks, so this costs a few stats."""

import os
from pathlib import Path

from loopstate.files import read_json_object

AGENT_DIRS = {"claude": ".claude", "codex": ".codex", "pi": ".agents"}

QUEUE = "cards.queue.json"
SESSIONS = "sessions.state.json"
WORKSPACES = "workspaces.json"
ALERT_LEDGERS = ("sla-ledger.json", "workflow-ledger.json")

_MARKERS = (
    QUEUE,
    WORKSPACES,
    *ALERT_LEDGERS,
    "deferrals.json",
    "subagents.state.json",
    "supervisor.state.json",
    "continue.state.json",
)


def legacy_directory(home: Path, kind: str) -> Path:
    return home / AGENT_DIRS[kind] / "meerkat-taskpanel"


def legacy_env_file(home: Path, kind: str) -> Path:
    return home / AGENT_DIRS[kind] / "meerkat-taskpanel.env"


def legacy_directories(home: Path) -> list[Path]:
    """Those that hold state. One that is reached through two agent folders counts once."""
    found: dict[str, Path] = {}
    for kind in AGENT_DIRS:
        if holds_node_state(folder := legacy_directory(home, kind)):
            found.setdefault(os.path.realpath(folder), folder)
    return list(found.values())


def holds_node_state(folder: Path) -> bool:
    """A migrated directory still has the Node loop's files, and is told apart by its database."""
    if os.path.exists(folder / "state.db") or not os.path.isdir(folder):
        return False
    if any(os.path.exists(folder / name) for name in _MARKERS):
        return True
    return os.path.exists(folder / SESSIONS) and not is_published_by_us(folder)


def is_published_by_us(folder: Path) -> bool:
    return (read_json_object(folder / SESSIONS) or {}).get("writer") == "meerkat"
