"""Low disk or memory holds new starts: a run that meets a full disk is paid for, and gets nothing done."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import psutil

from loopstate.holds import EVERYTHING, SHORTAGE, Hold, project_scope
from supervisor.foundation.config import Config

MIB = 1024 * 1024
FULL_BELOW = 4 * MIB
_DISK_ERRORS = ("No space left on device", "Disk quota exceeded", "Input/output error")


def shortages(config: Config, folders: Mapping[str, str]) -> list[Hold]:
    """``folders`` has each project's folder."""
    return [*disk_shortages(config, folders), *memory_shortages(config)]


def disk_shortages(config: Config, folders: Mapping[str, str]) -> list[Hold]:
    least = config.loop.min_free_disk
    places = {EVERYTHING: config.state.path, **{project_scope(name): Path(folder) for name, folder in folders.items()}}
    return [
        Hold(
            scope,
            SHORTAGE,
            f"The disk of {place} has less than {least // MIB} MiB free (MIN_FREE_DISK). "
            "Cards start again once there is room.",
            remedy="meerkat config set MIN_FREE_DISK SIZE",
        )
        for scope, place in places.items()
        if _free_bytes(place) < least
    ]


def memory_shortages(config: Config) -> list[Hold]:
    least = config.loop.min_free_memory
    if not least or psutil.virtual_memory().available >= least:
        return []
    reason = f"Less than {least // MIB} MiB of memory is free (MIN_FREE_MEMORY). Cards start again once there is more."
    return [Hold(EVERYTHING, SHORTAGE, reason, remedy="meerkat config set MIN_FREE_MEMORY SIZE")]


def is_full(*places: Path) -> bool:
    return any(_free_bytes(place) < FULL_BELOW for place in places)


def tells_of_disk_trouble(message: str) -> bool:
    """Whether a message quotes one of the system's own errors about the disk. Git has no exit code for them."""
    return any(error in message for error in _DISK_ERRORS)


def _free_bytes(place: Path) -> int:
    return shutil.disk_usage(next(path for path in (place, *place.parents) if os.path.exists(path))).free
