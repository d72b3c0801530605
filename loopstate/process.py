"""Telling a process from a later one with the same pid, as the Node loop does it."""

import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

_ZONE_STEP, _ZONE_SPAN = 15 * 60, 26 * 3600  # time zones differ by whole quarters of an hour, and by at most this


def start_token(pid: int) -> str | None:
    """None if the process is gone, or has ended and only waits for its parent."""
    if sys.platform == "linux":
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            return None
        return None if fields[0] == b"Z" else fields[19].decode()
    else:  # noqa: RET505 - the type checker only understands a platform test in this shape
        # In local time, since the Node loop compares our token with its own, letter by letter.
        ps = ["/bin/ps", "-o", "stat=", "-o", "lstart=", "-p", str(pid)]
        done = subprocess.run(ps, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"}, check=False)
        state, _, began = done.stdout.strip().partition(" ")
        return None if state.startswith("Z") else began.strip() or None


def is_same_process(pid: object, token: object) -> bool:
    """Where no token was recorded, the pid decides alone."""
    if not isinstance(pid, int) or pid <= 1:
        return False
    present = start_token(pid)
    return present is not None and (not token or present == str(token) or _differ_by_zone(present, str(token)))


def _differ_by_zone(*tokens: str) -> bool:
    """Whether two of macOS's tokens can be one moment. A laptop travels, and a shell may have another TZ."""
    try:
        first, second = (datetime.strptime(f"{token} +0000", "%a %b %d %H:%M:%S %Y %z") for token in tokens)
    except ValueError:
        return False
    gap = abs((first - second).total_seconds())
    return gap <= _ZONE_SPAN and gap % _ZONE_STEP == 0
