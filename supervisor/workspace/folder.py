"""Where git keeps no record, as in a project that is no repository, file times are our only evidence of work."""

import os
import time
from contextlib import suppress
from pathlib import Path

from supervisor.foundation.brief import PROCESS_DIR


def changed_since(folder: Path, moment: float) -> bool:
    """Whether anything was written, moved or deleted. A deletion shows in the times of the folder that it left."""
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
