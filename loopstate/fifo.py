"""Named pipes, for telling a process something without knowing its pid, which may have been reused."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from loopstate.files import PRIVATE_FILE


def listen(path: Path) -> int:
    """Open for writing too, so that a sender who leaves does not look like the end."""
    with suppress(FileExistsError):
        os.mkfifo(path, PRIVATE_FILE)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


def tell(path: Path, word: str = "") -> bool:
    """Return whether anyone listens. With no word, that is all that it does."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno in (errno.ENXIO, errno.ENOENT, errno.ENOTDIR):
            return False
        raise
    try:
        with suppress(BlockingIOError, BrokenPipeError):
            if word:
                os.write(descriptor, f"{word}\n".encode())
    finally:
        os.close(descriptor)
    return True
