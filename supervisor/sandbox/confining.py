"""The way into the sandbox: whether there is one here, confining a run, and what must be done after it."""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

import anyio

from supervisor.foundation.children import run_briefly
from supervisor.foundation.text import one_line
from supervisor.keeper.program import CONFINED
from supervisor.sandbox import agent_folder, bubblewrap, seatbelt
from supervisor.sandbox.git import hooks, nested, returning
from supervisor.sandbox.place import Pending, Place
from supervisor.sandbox.request import Confined, Request, SandboxError
from supervisor.workspace.git import file_errors

TRIAL_TIMEOUT = 20
TRIAL_LASTS = 30  # seconds for which a trial that failed is not repeated

# They lead to the user's keys and desktop.
_DROPPED = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
_trials: dict[tuple[str, ...], tuple[float, SandboxError | None]] = {}


@dataclass(frozen=True)
class Aftermath:
    has_started: bool = True
    put_back: tuple[str, ...] = ()  # files of the agent's that the run had changed
    replaced: tuple[str, ...] = ()  # files of the agent's that lost their protection, since they were replaced outside
    git_notes: tuple[str, ...] = ()
    refused_hosts: tuple[str, ...] = ()


class Backend(Protocol):
    def trial(self, env: Mapping[str, str], /) -> list[str]:
        """A command that does nothing, confined. Raises ``SandboxError`` if the sandbox is not installed."""

    def advice_here(self, env: Mapping[str, str], /) -> str:
        """What to do if that command fails."""

    async def confine(self, request: Request, pending: Pending, /) -> Confined:
        """It notes in ``pending`` what must be done after the run."""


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
        async with request.place.locked():
            pending = await anyio.to_thread.run_sync(request.place.begin_run)
            confined = await _backend().confine(replace(request, env=env), pending)
            await anyio.to_thread.run_sync(request.place.save_pending, pending)
            return confined


async def after_run(place: Place) -> Aftermath:
    """Make all that the run could write safe to use outside, and bring its commits back. This is safe to repeat."""
    with file_errors(f"Cannot read what the run left in {place.path}"):
        refused = place.refused_hosts.read_text(errors="replace").split() if place.refused_hosts.exists() else []
        after = Aftermath(place.has_started(pending := place.pending()), refused_hosts=tuple(dict.fromkeys(refused)))
        if pending is None:
            return after
        put_back, notes = agent_folder.put_back(pending.unguarded), []
        if worktree := pending.worktree:
            notes = await returning.bring_back(place, worktree, pending)
            is_throw_away = place.throw_away_repository.exists()
            await nested.make_safe(worktree.path, place.throw_away_repository if is_throw_away else place.repository)
        if pending.is_set_up and worktree:
            await anyio.to_thread.run_sync(hooks.keep_installed, place, worktree)
        place.pending_file.unlink()
        if pending.empty_git and all(each.empty_git != pending.empty_git for each in place.pending_of_all()):
            with suppress(OSError):
                os.rmdir(pending.empty_git)
        replaced = agent_folder.replaced(pending.mounted)
    return replace(after, put_back=tuple(put_back), replaced=tuple(replaced), git_notes=tuple(notes))


async def tidy(place: Place, *, keeps_home: bool) -> None:
    """Delete what the last run had in its sandbox, unless its commits are still to come back or another has begun."""

    def delete() -> None:
        if not place.pending_file.exists():
            place.end_run()
            returning.tidy(place)
            if not keeps_home:
                place.delete()

    if place.path.exists():
        with suppress(OSError):
            async with place.locked():
                await anyio.to_thread.run_sync(delete)
