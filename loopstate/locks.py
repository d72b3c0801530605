"""Locks that die with their holder, so that a crash never leaves one behind."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from loopstate.files import PRIVATE_FILE

if TYPE_CHECKING:
    from filelock import BaseFileLock


def file_lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock  # slow to import, and commands that only look take no lock

    # Deleting a lock's file would let in a second holder.
    return FileLock(path, mode=PRIVATE_FILE, poll_interval=0.005, preserve_lock_file=True, fallback_to_soft=False)


@contextmanager
def held(path: Path) -> Iterator[None]:
    """The same lock as ``file_lock``, whose bookkeeping is too slow for a dozen changes to each card."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, PRIVATE_FILE)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a child that another thread is starting may hold a copy
        os.close(descriptor)


def take_inheritable(path: Path, mode: int = PRIVATE_FILE) -> int | None:
    """Return a locked descriptor, or None if the lock is held. It stays held while any process has a copy."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, mode)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False
