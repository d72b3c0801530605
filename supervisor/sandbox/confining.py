"""The way into the sandbox: whether there is one here, confining a run, and what must be done after it."""

import os
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import anyio

from supervisor.foundation.children import run_briefly
from supervisor.foundation.text import one_line
from supervisor.keeper.program import CONFINED
from supervisor.sandbox import agent_folder, bubblewrap, seatbelt
from supervisor.sandbox.git import nested, returning
from supervisor.sandbox.place import Place, read_record
from supervisor.sandbox.request import Confined, Request, SandboxError
from supervisor.workspace.git import file_errors
from supervisor.workspace.worktrees.worktree import Worktree

TRIAL_TIMEOUT = 20
TRIAL_LASTS = 30  # seconds for which a trial that failed is not repeated

# They lead to the user's keys and desktop.
_DROPPED = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
_trials: dict[tuple[str, ...], tuple[float, SandboxError | None]] = {}


@dataclass(frozen=True)
class Aftermath:
    has_started: bool = True
    put_back: tuple[str, ...] = ()  # files of the agent's that the run had changed
    refused_hosts: tuple[str, ...] = ()


class Backend(Protocol):
    def trial(self, env: Mapping[str, str], /) -> list[str]:
        """A command that does nothing, confined. Raises ``SandboxError`` if the sandbox is not installed."""

    def advice_here(self, env: Mapping[str, str], /) -> str:
        """What to do if that command fails."""

    async def confine(self, request: Request, /) -> Confined: ...


def _backend() -> Backend:
    return seatbelt if sys.platform == "darwin" else bubblewrap


async def fault_here(env: Mapping[str, str]) -> SandboxError | None:
    """Why no run can be confined on this machine. It starts a sandbox, since an installed one is often forbidden."""
    if sys.platform not in ("linux", "darwin"):
        return SandboxError(f"Meerkat has no sandbox for {sys.platform}.")
    try:
        argv = tuple(_backend().trial(env))
    except SandboxError as error:
        return error
    until, fault = _trials.get(argv, (0, None))
    if time.monotonic() >= until:
        fault = await _try(argv, env)
        _trials[argv] = (time.monotonic() + TRIAL_LASTS if fault else float("inf"), fault)
    return fault


async def _try(argv: tuple[str, ...], env: Mapping[str, str]) -> SandboxError | None:
    try:
        done = await run_briefly(argv, timeout=TRIAL_TIMEOUT, cwd="/", env={"PATH": env.get("PATH", os.defpath)})
        said = done.stderr.decode(errors="replace") or "it did not say why"
    except OSError as error:
        said = str(error)
    else:
        if done.exit_code == 0:
            return None
    return SandboxError(f"The sandbox cannot start: {one_line(said, 300).rstrip('.')}. {_backend().advice_here(env)}")


async def confine(request: Request) -> Confined:
    env = {name: value for name, value in request.env.items() if name not in _DROPPED} | {CONFINED: "1"}
    with file_errors(f"Cannot prepare the sandbox in {request.place.path}"):
        await anyio.to_thread.run_sync(request.place.begin_run)
        return await _backend().confine(replace(request, env=env))


async def after_run(place: Place, worktree: Worktree | None) -> Aftermath:
    """Make all that the run could write safe to use outside, and bring its commits back. This is safe to repeat."""
    with file_errors(f"Cannot read what the run left in {place.path}"):
        put_back = agent_folder.put_back(read_record(place.unguarded).get("paths", {}))
        if worktree and (worktree.path / ".git").is_file():
            await returning.bring_back(place, worktree)
            await nested.make_safe(worktree.path, place)
        refused = place.refused_hosts.read_text(errors="replace").split() if place.refused_hosts.exists() else []
    return Aftermath(os.path.lexists(place.started), tuple(put_back), tuple(dict.fromkeys(refused)))
