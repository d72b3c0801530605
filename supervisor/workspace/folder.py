"""Detecting changes from file times, which are the only evidence of work where git keeps no record."""

import os
import time
from contextlib import suppress
from pathlib import Path

from supervisor.foundation.brief import PROCESS_DIR


def changed_since(folder: Path, moment: float) -> bool:
    """Whether anything was written, moved or deleted since ``moment``. A deletion changes its folder's times."""
    pending = [folder.resolve()]
    while pending:
        path = pending.pop()
        with suppress(OSError):
            times = path.lstat()
            # A file dated in the future would otherwise count as work on every run.
            if times.st_ctime >= moment or moment <= times.st_mtime <= time.time():
                return True
            if path.is_dir() and not path.is_symlink():
                pending += [path / name for name in os.listdir(path) if name != PROCESS_DIR]
    return False
