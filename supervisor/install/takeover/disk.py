"""File operations that survive a power cut, and never replace what is in their way."""

import fcntl
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loopstate.files import PRIVATE_FILE
from supervisor.foundation.errors import MeerkatError


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_file(origin: Path, file: Path, mode: int | None = None) -> None:
    """All of it or nothing, with the origin's mode unless one is given."""
    # The name is fixed, so that the next try reuses what a killed one left.
    temp = file.with_name(f".{file.name}.copying")
    try:
        temp.unlink(missing_ok=True)
        with open(os.open(temp, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE_FILE), "wb") as copy:
            copy.write(origin.read_bytes())
            copy.flush()
            os.fchmod(copy.fileno(), mode or origin.stat().st_mode & 0o777)
            os.fsync(copy.fileno())
        os.replace(temp, file)
    finally:
        temp.unlink(missing_ok=True)


def move(path: Path, place: Path) -> Path:
    """Rename to ``place``, or to a numbered name beside it if that is taken."""
    place = unused(place)
    path.rename(place)
    sync_folder(place.parent)
    return place


def unused(place: Path) -> Path:
    places = itertools.chain([place], (place.with_name(f"{place.name}-{number}") for number in itertools.count(2)))
    return next(each for each in places if not os.path.lexists(each))


def have_same_content(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and one.read_bytes() == other.read_bytes()


@contextmanager
def alone(home: Path) -> Iterator[None]:
    """One migration or revert at a time. The lock is on a folder, so that a refusal leaves no file behind."""
    descriptor = os.open(home, os.O_RDONLY)
    try:
        with suppress(OSError):  # a network file system may lock no folders
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise MeerkatError("Another migration or revert is running. Wait for it to end.") from None
        yield
    finally:
        os.close(descriptor)
