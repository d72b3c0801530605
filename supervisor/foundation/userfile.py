"""Files that users write too."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopstate.files import PRIVATE_FOLDER
from loopstate.locks import file_lock
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.text import decode

MAX_FILE_BYTES = 1024 * 1024


def read_users_file(path: Path, limit: int = MAX_FILE_BYTES, *, may_be_pipe: bool = False) -> str | None:
    """Return None if there is no such file."""
    try:
        if not may_be_pipe and path.is_fifo():
            raise ConfigError(f"{path} is a pipe, which might never end. Save its text in a file.")
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check that it is a file that you may read.") from None
    if len(raw) > limit:
        raise ConfigError(f"{path} is larger than the limit of {limit // 1024} KiB. Check that it is the right file.")
    return decode(raw)


def json_fault(path: Path, error: json.JSONDecodeError) -> str:
    """The commonest slip gets words of ours, since Python before 3.13 blames what comes after it."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and after.startswith(("]", "}")):
        line = before.count("\n") + 1
        return f"{path}:{line}: not valid JSON. Remove the comma after the last entry."
    return f"{path}:{error.lineno}: not valid JSON ({error.msg}). Correct that line."


@contextmanager
def editing(root: Path) -> Iterator[None]:
    """Held from reading a file of the config root to saving it, so that two commands at once lose nothing."""
    root.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    with file_lock(root / ".edit.lock"):
        yield
