"""What forbids moving a state directory, or putting another in its place."""

import time
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

import anyio

from loopstate.legacy.holders import live_holders
from loopstate.legacy.places import SESSIONS, is_published_by_us
from loopstate.locks import is_locked
from loopstate.paths import StateDir
from loopstate.published import pool_pid
from loopstate.store import open_store
from supervisor.foundation.errors import MeerkatError
from supervisor.install.takeover.plan import Takeover

POLL_INTERVAL = 0.1

# What a loop of either make leaves without ever having taken a card.
_WORTHLESS = (
    *("*.log", "*.log.*", "*.lock", "*.tmp", ".DS_Store", "logs", "cards", "runs", "control", "loop.id"),
    *("state.db*", "board.json", "lease.json", "subscribe.state.json", "supervisor.health.json", "board-health.json"),
)


def in_use(folder: Path) -> str | None:
    """Why this state directory must not be replaced."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        return "it is no directory"
    state = StateDir(folder)
    if (pid := pool_pid(state)) or is_locked(state.pool_lock):
        return f"a supervisor{f' (pid {pid})' if pid else ''} is running there"
    with open_store(state, create=False) as store:
        if store.db.execute("SELECT 1 FROM jobs UNION ALL SELECT 1 FROM runs").fetchone():
            return "it holds cards that Meerkat has run"
    worthless = (*_WORTHLESS, *([SESSIONS] if is_published_by_us(folder) else []))
    others = sorted(path.name for path in folder.iterdir() if not any(fnmatch(path.name, each) for each in worthless))
    return f"it holds {', '.join(others[:5])}" if others else None


def require_free(target: Path, source: Path | None) -> None:
    if reason := in_use(target):
        raise MeerkatError(
            f"Cannot put {f'the state from {source}' if source else 'the state'} in {target}: {reason}. "
            "Two state directories are never merged. Stop what runs there and move one of them away, then try again."
        )


async def wait_for_quiet(folders: Sequence[Path], wait: float) -> None:
    deadline = time.monotonic() + wait
    while holders := [holder for folder in folders for holder in live_holders(folder)]:
        if time.monotonic() >= deadline:
            raise MeerkatError(
                f"TaskPanel's loop is still at work: {'; '.join(map(str, holders))}. "
                "Wait for that to end, or end it yourself, then try again."
            )
        await anyio.sleep(POLL_INTERVAL)


def check_places(takeover: Takeover) -> None:
    source, target = takeover.source and takeover.source.resolve(), takeover.target.resolve()
    if source and source != target and (source.is_relative_to(target) or target.is_relative_to(source)):
        raise MeerkatError(f"One of {source} and {target} lies inside the other. Name another place with --state-dir.")
    if source and takeover.config_root.resolve().is_relative_to(source):
        raise MeerkatError(
            f"The state directory {source} holds the config root {takeover.config_root}, so it cannot be renamed. "
            "Give TaskPanel's state a folder of its own, then try again."
        )
    if source != target and not takeover.keeps_target:
        require_free(target, source)
    if takeover.default_root and (reason := in_use(hidden := takeover.default_root / "loop")):
        raise MeerkatError(
            f"Using {takeover.config_root} as the config root would hide {hidden}, and {reason}. "
            "Move that directory away, or name the root that you want in MEERKAT_TASKPANEL_CONFIG_DIR."
        )
