"""The card brief, ``.meerkat/<identifier>/card.md``: where it is and how it is written."""

import os
import re
from contextlib import suppress
from pathlib import Path

from loopstate.files import write_atomic
from supervisor.foundation.errors import MeerkatError

PROCESS_DIR = ".meerkat"
BRIEF_FILE = "card.md"

_FRONT_MATTER = re.compile(r"---\n(.*?\n)---\n(.*)", re.DOTALL)
_LEADING_FIELDS = ("id:", "title:")


def task_dir_name(identifier: str) -> str:
    name = re.sub(r"[^A-Za-z0-9._-]", "_", identifier.strip())
    return "_" if name in ("", ".", "..") else name


def card_dir(identifier: str) -> Path:
    return Path(PROCESS_DIR, task_dir_name(identifier))


def card_file(identifier: str) -> Path:
    return card_dir(identifier) / BRIEF_FILE


def task_first(markdown: str) -> str:
    """Move the fields of a board's brief to its end, apart from the card's name and title, so that the task leads.

    A board opens with some twenty fields, and an agent that reads only the top would never reach the description.
    Each field keeps its line. A brief of any other shape stays as it is.
    """
    if not (found := _FRONT_MATTER.fullmatch(markdown)):
        return markdown
    fields = re.split(r"^(?=\w+:)", found[1], flags=re.MULTILINE)  # a value may go on over several lines
    leading = "".join(field for field in fields if field.startswith(_LEADING_FIELDS))
    others = "".join(field for field in fields if not field.startswith(_LEADING_FIELDS))
    if not (leading and others):
        return markdown
    return f"---\n{leading}---\n{found[2].rstrip()}\n\n## Board fields\n\n```yaml\n{others}```\n"


def has_links_on_way(top: Path, path: Path) -> bool:
    return os.path.realpath(path) != str(Path(os.path.realpath(top), path.relative_to(top)))


def write_brief(folder: Path, identifier: str, markdown: str) -> bool:
    """Return whether the file changed. An agent that reads it meanwhile never sees half of it."""
    path = folder / card_file(identifier)
    for place in (path.parent.parent, path.parent, path):  # a run may have put a link or a pipe there
        with suppress(OSError):
            if place.is_symlink() or place.is_fifo():
                place.unlink()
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
