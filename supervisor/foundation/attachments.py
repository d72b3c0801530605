"""Files that a user attaches to a card: our copies, and theirs beside the card's brief.

A card lists each as ``<folder>/<name>``, where the folder is one of ours with a random name.
"""

import os
import re
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopstate.files import PRIVATE_FOLDER
from loopstate.paths import StateDir
from supervisor.foundation.brief import card_dir
from supervisor.foundation.errors import MeerkatError, UsageError

MAX_BYTES = 20 * 2**20
MAX_FILES = 20
FOLDER = "attachments"

_ENTRY = re.compile(r"[0-9a-f]{16}/\w[\w.-]*")


def valid(entries: Sequence[str]) -> list[str]:
    """Anyone who can write to the board can write these."""
    return [each for each in entries if _ENTRY.fullmatch(each)][:MAX_FILES]


def name_of(entry: str) -> str:
    return entry.partition("/")[2]


def path_in_worktree(identifier: str, entry: str) -> Path:
    return card_dir(identifier) / FOLDER / name_of(entry)


def check(files: Sequence[Path], known: Sequence[str] = ()) -> None:
    if len(files) + len(known) > MAX_FILES:
        raise UsageError(f"A card has at most {MAX_FILES} attachments. Put several in one archive.")
    for file in files:
        try:
            found = file.stat()
        except OSError as error:
            raise MeerkatError(f"Cannot attach {file}: {error.strerror}. Check the path.") from None
        if not stat.S_ISREG(found.st_mode):
            raise MeerkatError(f"Cannot attach {file}: it is no ordinary file. Save what it holds in one.")
        if found.st_size > MAX_BYTES:
            raise MeerkatError(f"Cannot attach {file}: it is over {MAX_BYTES // 2**20} MiB. Attach a part of it.")


def store(state: StateDir, files: Sequence[Path], known: Sequence[str] = ()) -> list[str]:
    """Copy the files, and return their entries. Their names differ from each other's and from those ``known``."""
    check(files, known)
    entries: list[str] = []
    for file in files:
        stem, suffix = (re.sub(r"[^\w.-]+", "_", part) for part in (file.stem[:50], file.suffix[:10]))
        taken, stem = {name_of(each).casefold() for each in (*known, *entries)}, stem.lstrip(".-") or "file"
        names = (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in range(1, MAX_FILES + 2))
        entries.append(f"{os.urandom(8).hex()}/{next(name for name in names if name.casefold() not in taken)}")
        try:
            state.create()
            (copy := state.attachments / entries[-1]).parent.mkdir(PRIVATE_FOLDER, parents=True)
            shutil.copyfile(file, copy)
        except OSError as error:
            raise MeerkatError(f"Cannot attach {file}: {error.strerror}.") from None
    return entries


def place(state: StateDir, folder: Path, identifier: str, entries: Sequence[str]) -> list[str]:
    """Put fresh copies beside the brief, and return the entries that this machine has. Call it between runs."""
    if not (here := [each for each in valid(entries) if (state.attachments / each).is_file()]):
        return []
    own = folder / card_dir(identifier) / FOLDER
    for step in (own.parent.parent, own.parent, own):  # a run may have put a link there
        if step.is_symlink() or (step.exists() and not step.is_dir()):
            step.unlink()
        step.mkdir(exist_ok=True)
    shutil.rmtree(own)
    own.mkdir()
    for entry in here:
        shutil.copyfile(state.attachments / entry, own / name_of(entry))
    return here


def forget(state: StateDir, entries: Sequence[str]) -> None:
    for entry in valid(entries):
        with suppress(OSError):
            shutil.rmtree((state.attachments / entry).parent)
