"""The card brief, ``.meerkat/<identifier>/card.md``: where it is and how it is written."""

import re
from contextlib import suppress
from pathlib import Path

from loopstate.files import write_atomic
from supervisor.foundation.errors import MeerkatError

PROCESS_DIR = ".meerkat"
BRIEF_FILE = "card.md"


def task_dir_name(identifier: str) -> str:
    name = re.sub(r"[^A-Za-z0-9._-]", "_", identifier.strip())
    return "_" if name in ("", ".", "..") else name


def card_dir(identifier: str) -> Path:
    return Path(PROCESS_DIR, task_dir_name(identifier))


def card_file(identifier: str) -> Path:
    return card_dir(identifier) / BRIEF_FILE


def write_brief(folder: Path, identifier: str, markdown: str) -> bool:
    """Return whether the file changed. An agent that reads it meanwhile never sees half of it."""
    path = folder / card_file(identifier)
    with suppress(OSError):
        if path.read_bytes() == markdown.encode(errors="replace"):
            return False
    try:
        # Not `parents=True`: a project folder that has vanished must not come back empty.
        path.parent.parent.mkdir(exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        write_atomic(path, markdown, mode=0o644, durable=False)
    except OSError as error:
        raise MeerkatError(f"Cannot write the brief {path}: {error.strerror}. Make that folder writable.") from None
    return True


def remove_brief(folder: Path, identifier: str) -> None:
    """Remove the brief, and its folders unless something else is in them."""
    path = folder / card_file(identifier)
    with suppress(OSError):
        path.unlink()
        path.parent.rmdir()
        path.parent.parent.rmdir()
