"""The live processes that still use a Node state directory. Its locks are pid files, which a crash leaves behind."""

from dataclasses import dataclass
from pathlib import Path

from loopstate.files import read_json_object
from loopstate.legacy.places import QUEUE, SESSIONS
from loopstate.legacy.readers import session_records
from loopstate.process import is_same_process

# What the process is, the file that names it, and the key of its pid there.
_LOCKS = (
    ("the pool", "session.lock", "pid"),
    ("the pool", SESSIONS, "poolPid"),
    ("the subscriber", "subscribe.state.json", "pid"),
    ("a tick", "continue.state.json", "pid"),
    ("a change to the queue", f"{QUEUE}.lock", "pid"),
    ("the loop", "run.lock", "pid"),
)


@dataclass(frozen=True)
class Holder:
    pid: int
    what: str
    file: Path

    def __str__(self) -> str:
        return f"pid {self.pid} ({self.what}, named in {self.file})"


def live_holders(folder: Path) -> list[Holder]:
    """Lock holders, and agents that outlived their pool."""
    records = [(what, name, key, read_json_object(folder / name) or {}) for what, name, key in _LOCKS]
    for key, row in session_records(folder).items():
        records.append((f"the agent for {row.get('card') or key}", SESSIONS, "pid", row))
    found: dict[int, Holder] = {}
    for what, name, key, record in records:
        if is_same_process(record.get(key), record.get(f"{key}Start")):
            found.setdefault(record[key], Holder(record[key], what, folder / name))
    return list(found.values())
