"""Keeping the machine awake, through a helper that ends when we do, however we end."""

import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

import psutil

from supervisor.foundation.children import run_briefly
from supervisor.foundation.text import one_line
from supervisor.loop.log import log

TRIAL_TIMEOUT = 5

# Each runs `cat`, which ends when its input closes.
_HELPERS = {
    "darwin": ("caffeinate", "-i", "-s", "cat"),
    "linux": (
        "systemd-inhibit",
        "--what=sleep:idle",
        "--who=Meerkat",
        "--why=Cards are running",
        "--mode=block",
        "cat",
    ),
}


def is_on_mains() -> bool:
    try:
        battery = psutil.sensors_battery()
    except (OSError, ValueError):
        return True
    return battery is None or battery.power_plugged is not False


def _helper(environ: Mapping[str, str], platform: str) -> tuple[str, list[str] | None]:
    """The helper's name, and its command if it is installed."""
    name, *arguments = _HELPERS.get(platform, ("way to keep this system awake",))
    program = shutil.which(name, path=environ.get("PATH"))
    return name, [program, *arguments] if program else None


async def why_not_kept_awake(environ: Mapping[str, str], platform: str) -> str | None:
    """It tries the helper for a moment, since a system often refuses one that is installed."""
    name, command = _helper(environ, platform)
    if not command:
        return f"There is no {name}"
    done = await run_briefly(command, timeout=TRIAL_TIMEOUT)
    said = one_line(done.stderr.decode(errors="replace"), 200).rstrip(".") or "it did not say why"
    return None if done.exit_code == 0 else f"{name} is refused ({said})"


@dataclass
class Inhibitor:
    environ: Mapping[str, str]
    platform: str
    helper: "subprocess.Popen[bytes] | None" = None
    is_refused: bool = False

    def __enter__(self) -> "Inhibitor":
        return self

    def __exit__(self, *_: object) -> None:
        self.hold(False)

    def hold(self, is_wanted: bool) -> None:
        if self.helper and self.helper.poll() is not None:
            self.is_refused = True
            log.warning("the system does not let us keep it awake, so cards pause while it sleeps")
        if self.helper and (self.is_refused or not is_wanted):
            self.helper.terminate()
            self.helper.communicate()
            self.helper = None
        if is_wanted and not (self.helper or self.is_refused):
            self._start()

    def _start(self) -> None:
        _, command = _helper(self.environ, self.platform)
        if command:
            quiet = subprocess.DEVNULL
            self.helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
        else:
            self.is_refused = True
