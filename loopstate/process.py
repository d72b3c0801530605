"""Telling a process from a later one with the same pid, as the Node loop does it."""

import os
import subprocess
import sys
from pathlib import Path


def start_token(pid: int) -> str | None:
    """None if the process is gone, or has ended and only waits for its parent."""
    if sys.platform == "linux":
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            return None
        return None if fields[0] == b"Z" else fields[19].decode()
    else:  # noqa: RET505 - the type checker only understands a platform test in this shape
        ps = ["/bin/ps", "-o", "lstart=", "-p", str(pid)]
        env = {**os.environ, "LC_ALL": "C"}
        return subprocess.run(ps, capture_output=True, text=True, env=env, check=False).stdout.strip() or None


def is_same_process(pid: object, token: object) -> bool:
    """Where no token was recorded, the pid decides alone."""
    if not isinstance(pid, int) or pid <= 1:
        return False
    present = start_token(pid)
    return present is not None and (not token or present == str(token))
