"""The installed program: one environment for each version, and the ``meerkat`` on the PATH that starts the newest.

A version is deleted only once no service, launcher or live process uses it, so an upgrade never disturbs a run.
"""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from loopstate.files import write_atomic
from supervisor.install.bootstrap import COMPLETE

LAUNCHER_MARK = "# Written by Meerkat's install.sh."
EXIT_WAIT = 5
_LAUNCHER = "launcher"


@dataclass(frozen=True)
class Version:
    path: Path

    @classmethod
    def running(cls) -> "Version | None":
        """None where someone else made our environment, and looks after it."""
        path = Path(sys.prefix)
        return cls(path) if path.parent.name == "versions" and (path / COMPLETE).exists() else None

    def siblings(self) -> list["Version"]:
        return [Version(stamp.parent) for stamp in self.path.parent.glob(f"*/{COMPLETE}")]

    def users(self) -> set[str]:
        return {marker.suffix[1:] for marker in self.path.glob("used-by.*")}

    def assign(self, user: str) -> None:
        (self.path / f"used-by.{user}").touch()
        self.release(user, but=self)

    def release(self, user: str, *, but: "Version | None" = None) -> None:
        for version in self.siblings():
            if version != but:
                (version.path / f"used-by.{user}").unlink(missing_ok=True)

    def is_running(self) -> bool:
        ourselves = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError, SystemError):  # on macOS, psutil may raise any of these
                if process.pid not in ourselves and any(word.startswith(f"{self.path}/") for word in process.cmdline()):
                    return True
        return False

    def prune(self) -> None:
        for version in self.siblings():
            if not (version.users() or version.is_running()):
                (version.path / COMPLETE).unlink()
                shutil.rmtree(version.path, ignore_errors=True)
        with suppress(OSError):
            self.path.parent.rmdir()
            self.path.parent.parent.rmdir()


def _launchers(home: Path) -> list[Path]:
    return [home / ".local/bin/meerkat", home / "bin/meerkat"]


def _is_ours(launcher: Path) -> bool:
    try:
        return LAUNCHER_MARK.encode() in launcher.read_bytes()[:200]
    except OSError:
        return False


def put_on_path(version: Version, home: Path, environ: Mapping[str, str]) -> str:
    """Return what the user should know about it."""
    on_path = [Path(folder) for folder in environ.get("PATH", "").split(os.pathsep)]
    usual, other = _launchers(home)
    # Many profiles add ~/.local/bin only once it exists, so it is written in any case.
    wanted = [usual, *([other] if _is_ours(other) or (other.parent in on_path and usual.parent not in on_path) else [])]
    script = f'#!/bin/sh\n{LAUNCHER_MARK}\nexec {shlex.quote(sys.executable)} -I -m supervisor "$@"\n'
    written = [launcher for launcher in wanted if _is_ours(launcher) or not os.path.lexists(launcher)]
    for launcher in written:
        launcher.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(launcher, script, mode=0o755)
    version.assign(_LAUNCHER)
    if not written:
        return f"{usual} is another program, and was left alone. Meerkat's command is {version.path}/bin/meerkat"
    if reachable := [launcher for launcher in written if launcher.parent in on_path]:
        return f"The command is {reachable[0]}"
    line = f'export PATH={shlex.quote(str(written[0].parent))}:"$PATH"'
    return f"The command is {written[0]}. Add this line to your shell's profile: {line}"


def remove_program(version: Version, home: Path) -> str:
    if others := {user for each in version.siblings() for user in each.users()} - {_LAUNCHER}:
        version.prune()
        return f"The program stays, since another config root's service uses it: {', '.join(sorted(others))}"
    for launcher in filter(_is_ours, _launchers(home)):
        launcher.unlink()
    version.release(_LAUNCHER)
    # A process that was just stopped lets go of its lock a moment before it is gone.
    deadline = time.monotonic() + EXIT_WAIT
    while any(each.is_running() for each in version.siblings()) and time.monotonic() < deadline:
        time.sleep(0.1)
    version.prune()
    left = version.path.parent
    return f"Removed the command. {left} is still in use, and stays." if left.exists() else "Removed the program."
