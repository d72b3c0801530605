"""How launchd names a job, and what it says of one."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from units.commands import Host

POLL_SECONDS = 0.1


def agents_folder(home: Path) -> Path:
    """A plist that lies here is loaded at each login."""
    return home / "Library" / "LaunchAgents"


def domain_of(kind: str) -> str:
    return f"{kind}/{os.getuid()}"


def target_of(kind: str, label: str) -> str:
    return f"{domain_of(kind)}/{label}"


def show(host: Host, target: str) -> str | None:
    """None if it is not loaded. The text may change with any release."""
    done = host.run("launchctl", "print", target)
    return None if done.returncode else os.fsdecode(done.stdout)


def is_loaded(host: Host, target: str) -> bool:
    return show(host, target) is not None


def loaded_after(host: Host, targets: Sequence[str], seconds: float) -> list[str]:
    """Wait for them to go, and return those that stay. bootout returns while a job is still ending."""
    deadline = time.monotonic() + seconds
    while (staying := [target for target in targets if is_loaded(host, target)]) and time.monotonic() <= deadline:
        time.sleep(POLL_SECONDS)
    return staying
