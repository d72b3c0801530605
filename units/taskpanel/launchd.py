"""The old units under launchd. Their labels hold an agent's name, so they are looked for and never guessed."""

import os
import plistlib
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from xml.parsers.expat import ExpatError

from units.commands import Host
from units.launchctl import agents_folder, domain_of, loaded_after, show, target_of
from units.service import ServiceError
from units.taskpanel.commands import STOP_SECONDS, require
from units.taskpanel.files import rendered_files
from units.taskpanel.program import DAEMONS, TIMERS
from units.taskpanel.unit import OldUnit

DOMAIN = "gui"  # where the old installer bootstraps
BOOTSTRAP_PAUSES = (0.5, 1, 1.5)

_LABEL = re.compile(rf"com\.(meerkat-)?taskpanel\..+\.({'|'.join((*DAEMONS, *TIMERS))})")


def loaded(host: Host) -> list[OldUnit]:
    if not host.has("launchctl"):
        return []
    # Over SSH `list` shows another domain, so the labels of the rendered files are tried too.
    on_disk = {unit.name: unit for unit in reversed(rendered(host))}
    listed = [line.split("\t")[-1] for line in os.fsdecode(host.run("launchctl", "list").stdout).split("\n")]
    units = []
    for label in sorted({*on_disk, *filter(_LABEL.fullmatch, listed)}):
        if (shown := show(host, _target(label))) is not None:
            written = on_disk.get(label, OldUnit("launchd", label))
            path = re.search(r"^\s*path = (/.*)$", shown, re.MULTILINE)
            units.append(OldUnit("launchd", label, _words(shown) or written.words, path[1] if path else written.file))
    return units


def rendered(host: Host) -> list[OldUnit]:
    copied = sorted(agents_folder(host.home).glob("com.*taskpanel.*.plist"))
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
        host.run("launchctl", "bootout", _target(unit.name), timeout=STOP_SECONDS)
    if staying := loaded_after(host, [_target(unit.name) for unit in units], STOP_SECONDS):
        raise ServiceError(f"launchd has not unloaded {', '.join(staying)}. Try: launchctl bootout {staying[0]}")


def restore(host: Host, unit: OldUnit) -> None:
    require(host, "launchctl", "enable", _target(unit.name))
    complaint = "the file that it was loaded from is unknown"
    for pause in (0, *BOOTSTRAP_PAUSES):
        shown = show(host, _target(unit.name))
        if shown is not None and "state = SIGTERMed" not in shown:
            return
        if unit.file:
            time.sleep(pause)
            done = host.run("launchctl", "bootstrap", domain_of(DOMAIN), unit.file)
            if done.returncode == 0:
                return
            complaint = os.fsdecode(done.stderr).strip()
    raise ServiceError(f"launchd did not load it ({complaint}).")


def _target(label: str) -> str:
    return target_of(DOMAIN, label)


def _words(shown: str) -> tuple[str, ...]:
    """A job keeps the arguments that it was loaded with, whatever its file says by now."""

    def block(title: str) -> list[str]:
        found = re.search(rf"^\s*{title} = \{{\n(.*?)^\s*\}}$", shown, re.MULTILINE | re.DOTALL)
        return [line.strip() for line in found[1].splitlines()] if found else []

    arguments = block("arguments")
    return (*(line.replace(" => ", "=", 1) for line in block("environment")), *arguments) if arguments else ()
