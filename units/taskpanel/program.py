"""TaskPanel's program: where it lies in its root, and the units that its installer makes for it."""

import os
import re
from pathlib import Path

PROGRAM = "src/cli/index.mjs"

# The last word of a unit's name. A daemon stays up, and a timer starts a command that soon ends.
DAEMONS = ("session", "subscribe", "pool")
TIMERS = ("ping", "continue", "poll", "patrol")

_SHIM_LINE = re.compile(rf'^\s*exec .*"(/[^"\0]*)/{re.escape(PROGRAM)}"', re.MULTILINE)


def holds_program(folder: Path) -> bool:
    return os.path.isfile(folder / PROGRAM)


def roots_in_shim(text: str) -> list[Path]:
    """The program roots that an agent's ``taskctl`` script runs from."""
    return list(map(Path, _SHIM_LINE.findall(text)))
