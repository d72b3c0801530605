"""The old jobs under launchd. Their labels hold an agent's name, so they are looked for and never guessed."""

import os
import plistlib
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from xml.parsers.expat import ExpatError

from units.commands import Host
from units.service import ServiceError
from units.taskpanel.unit import CLOCKS, DAEMONS, STOP_TIMEOUT, OldUnit, rendered_files, require

POLL = 0.1
LOAD_TRIES = 4
LOAD_PAUSE = 0.5

_LABEL = re.compile(rf"com\.(meerkat-)?taskpanel\..+\.({'|'.join((*DAEMONS, *CLOCKS))})")


def loaded(host: Host) -> list[OldUnit]:
    if not host.has("launchctl"):
        return []
    # Over SSH `list` shows another domain, so the labels of the rendered files are tried too.
    files = {unit.name: unit for unit in reversed(rendered(host))}
    listed = [line.split("\t")[-1] for line in os.fsdecode(host.run("launchctl", "list").stdout).split("\n")]
    units = []
    for label in sorted({*files, *filter(_LABEL.fullmatch, listed)}):
        if (shown := _show(host, label)) is not None:
            written = files.get(label, OldUnit("launchd", label))
            path = re.search(r"^\s*path = (/.*)$", shown, re.MULTILINE)
            units.append(OldUnit("launchd", label, _words(shown) or written.words, path[1] if path else written.file))
    return units


def rendered(host: Host) -> list[OldUnit]:
    copied = sorted((host.home / "Library" / "LaunchAgents").glob("com.*taskpanel.*.plist"))
    units = []
    for file in (*copied, *rendered_files(host, "launchd", "*.plist")):
        with suppress(OSError, ValueError, ExpatError, KeyError, TypeError, AttributeError):
            job = plistlib.loads(file.read_bytes())
            variables = [f"{name}={value}" for name, value in job.get("EnvironmentVariables", {}).items()]
            if _LABEL.fullmatch(job["Label"]):
                units.append(OldUnit("launchd", job["Label"], (*variables, *job["ProgramArguments"]), str(file)))
    return units


def stop(host: Host, units: Sequence[OldUnit]) -> None:
    for unit in units:
        # A plist that was copied to LaunchAgents would load again at the next login.
        require(host, "launchctl", "disable", _target(unit.name))
        host.run("launchctl", "bootout", _target(unit.name), timeout=STOP_TIMEOUT)
    # bootout returns while a job is still stopping, so its exit status proves nothing.
    deadline = time.monotonic() + STOP_TIMEOUT
    while staying := [unit.name for unit in units if _show(host, unit.name) is not None]:
        if time.monotonic() > deadline:
            raise ServiceError(
                f"launchd has not unloaded {', '.join(staying)}. Try: launchctl bootout {_target(staying[0])}"
            )
        time.sleep(POLL)


def restore(host: Host, unit: OldUnit) -> None:
    require(host, "launchctl", "enable", _target(unit.name))
    complaint = "the file that it was loaded from is unknown"
    for attempt in range(LOAD_TRIES):
        shown = _show(host, unit.name)
        if shown is not None and "state = SIGTERMed" not in shown:
            return
        if unit.file:
            time.sleep(attempt * LOAD_PAUSE)
            done = host.run("launchctl", "bootstrap", f"gui/{os.getuid()}", unit.file)
            if done.returncode == 0:
                return
            complaint = os.fsdecode(done.stderr).strip()
    raise ServiceError(f"launchd did not load it ({complaint}).")


def _target(label: str) -> str:
    return f"gui/{os.getuid()}/{label}"


def _show(host: Host, label: str) -> str | None:
    done = host.run("launchctl", "print", _target(label))
    return None if done.returncode else os.fsdecode(done.stdout)


def _words(shown: str) -> tuple[str, ...]:
    """A job keeps the arguments that it was loaded with, whatever its file says by now."""

    def block(title: str) -> list[str]:
        found = re.search(rf"^\s*{title} = \{{\n(.*?)^\s*\}}$", shown, re.MULTILINE | re.DOTALL)
        return [line.strip() for line in found[1].splitlines()] if found else []

    arguments = block("arguments")
    return (*(line.replace(" => ", "=", 1) for line in block("environment")), *arguments) if arguments else ()
