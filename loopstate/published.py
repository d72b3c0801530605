"""``sessions.state.json`` and ``session.lock``, in the Node loop's shapes.

Its probes read the first to see a live pool, and its pool does not start while the second names a live process.
"""

import json
import os
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from loopstate.files import read_json_object, write_atomic, write_json
from loopstate.paths import StateDir
from loopstate.process import is_same_process, start_token
from loopstate.timestamps import to_iso


def pool_pid(state: StateDir) -> int | None:
    """The live process that holds the pool, be it ours or the Node loop's."""
    lock = read_json_object(state.session_lock) or {}
    pid = lock.get("pid")
    return pid if is_live_pool(pid, lock.get("pidStart")) else None


def is_live_pool(pid: Any, started: Any) -> bool:
    # In a container we may well be process 1, which the Node loop never takes for a holder.
    return is_same_process(pid, started) or (pid == 1 and start_token(1) == started)


@dataclass
class Publisher:
    state: StateDir
    pid_start: str | None = field(default_factory=lambda: start_token(os.getpid()))
    started_at: float = field(default_factory=time.time)

    def take_lock(self) -> None:
        lock = {"version": 1, "pid": os.getpid(), "pidStart": self.pid_start, "token": str(uuid.uuid4())}
        write_atomic(self.state.session_lock, json.dumps({**lock, "at": to_iso(time.time())}) + "\n", durable=False)

    def publish(
        self, sessions: Mapping[str, Any], *, last_tick_at: float | None, turn_timeout: float, **more: object
    ) -> None:
        self._write(
            "running",
            sessions,
            lastTickOkAt=last_tick_at and to_iso(last_tick_at),
            turnTimeoutMs=round(turn_timeout * 1000),
            **more,
        )

    def withdraw(self) -> None:
        if pool_pid(self.state) not in (None, os.getpid()):
            return  # both files are now another pool's
        self.state.session_lock.unlink(missing_ok=True)
        self._write("stopped", {}, poolPid=None, poolPidStart=None)

    def _write(self, phase: str, sessions: Mapping[str, Any], **more: object) -> None:
        document = {
            "version": 3,
            "writer": "meerkat",
            "capabilities": ["worker-sessions"],
            "poolPid": os.getpid(),
            "poolPidStart": self.pid_start,
            "previousPoolPid": None,
            "phase": phase,
            "startStartedAt": to_iso(self.started_at),
            "tickStartedAt": None,
            "heartbeatAt": to_iso(time.time()),
            "controlMode": "internal",
            "projects": sessions,
        }
        write_json(self.state.sessions, {**document, **more}, durable=False)
