"""The machine itself: PATH, disk, memory and power."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping

from supervisor.foundation.config import Config
from supervisor.loop.housekeeping.keep_awake import is_on_mains, why_not_kept_awake
from supervisor.loop.limits.resources import disk_shortages, memory_shortages
from supervisor.probes.doctor.findings import Finding, fail, ok, warn
from supervisor.probes.doctor.unit import INSTALL

# Installing records the PATH of the shell that it is done from.
TAKE_PATH = INSTALL


def examine_path(config: Config) -> Finding:
    path = config.environ.get("PATH", os.defpath)
    if missing := [tool for tool in ("git", "sh") if not shutil.which(tool, path=path)]:
        return fail("PATH", f"It lacks {' and '.join(missing)}: {path}", TAKE_PATH)
    return ok("PATH", path)


def examine_room(config: Config, folders: Mapping[str, str]) -> Iterator[Finding]:
    short = {"disk": disk_shortages(config, folders), "memory": memory_shortages(config)}
    for check, holds in short.items():
        yield from (fail(check, hold.reason, f"make room, or: {hold.remedy}") for hold in holds)
    if not any(short.values()):
        yield ok("disk", "There is enough free disk and memory.")


async def examine_power(config: Config) -> Finding:
    if not is_on_mains():
        return warn("power", "The machine is on battery, so it may sleep or run flat.", "plug it in")
    if not config.loop.keep_awake:
        return warn("power", "KEEP_AWAKE is off, so the machine may sleep.", "meerkat config set KEEP_AWAKE yes")
    if cause := await why_not_kept_awake(config.environ, sys.platform):  # no warning, since a server never sleeps
        return ok("power", f"On mains. {cause}, so cards pause if the machine ever sleeps.")
    return ok("power", "On mains. Meerkat keeps the machine awake while cards run.")
