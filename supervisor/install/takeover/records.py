"""The settings files and records that a migration writes, and the copies from which they are put back."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.files import PRIVATE_FOLDER
from loopstate.legacy.places import AGENT_DIRS
from supervisor.foundation.config import kind_file
from supervisor.foundation.installation import (
    create_installation_folder,
    installation_folder,
    read_installation,
    record_file,
    write_installation,
)
from supervisor.foundation.vocabulary import PREFIX
from supervisor.install.takeover.disk import copy_file, have_same_content, move, sync_folder, unused
from supervisor.install.takeover.journal import journal_file
from supervisor.install.takeover.limits import OLD_DEFAULTS
from supervisor.install.takeover.plan import Journal, Takeover
from supervisor.install.takeover.roots import is_same


def save_originals(takeover: Takeover) -> dict[str, str | None]:
    folder = _originals(takeover)
    create_installation_folder(takeover.config_root)
    folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
    saved: dict[str, str | None] = {}
    for number, file in enumerate((*_settings_files(takeover), *map(record_file, _roots(takeover)))):
        name = saved[str(file)] = f"{number}-{file.name}" if file.exists() else None
        if name:
            copy_file(file, folder / name)
    sync_folder(folder)
    return saved


def point_to_root(takeover: Takeover) -> None:
    if default := takeover.default_root:
        write_installation(default, replace(read_installation(default), config_root=str(takeover.config_root)))
        sync_folder(installation_folder(default))


def write_settings(takeover: Takeover) -> None:
    root = takeover.config_root
    for file, origin in takeover.copies.items():
        if not os.path.lexists(file):
            copy_file(Path(origin), Path(file))
    state = {} if is_same(takeover.target, root / "loop") else {f"{PREFIX}STATE_DIR": str(takeover.target)}
    before = read_installation(root)
    record = replace(
        before,
        primary_kind=takeover.primary_kind,
        shared_file=str(takeover.shared_file) if takeover.shared_file else before.shared_file,
        from_taskpanel=True,
        settings={**before.settings, **OLD_DEFAULTS, **state},
    )
    write_installation(root, record)
    sync_folder(root)


def delete_copies(takeover: Takeover) -> None:
    for file, origin in takeover.copies.items():
        if have_same_content(Path(file), Path(origin)):
            os.unlink(file)


def restore_settings(journal: Journal) -> list[str]:
    """Put each file back as it was, and keep ours beside it."""
    lines = []
    for file in _settings_files(journal.takeover):
        original, aside = _original(journal, file), journal.beside(file, "reverted")
        if original is None and os.path.lexists(file):
            lines.append(f"TaskPanel had no {file.name}, so it is now {move(file, aside)}.")
        elif original and not have_same_content(original, file):
            if file.exists() and not have_same_content(file, aside):
                copy_file(file, aside := unused(aside))
            copy_file(original, file.resolve())
            lines.append(f"Restored {file}." + (f" Ours is kept as {aside}." if aside.exists() else ""))
    return lines


def restore_record(journal: Journal, root: Path) -> None:
    file = record_file(root)
    if (original := _original(journal, file)) is None:
        file.unlink(missing_ok=True)
    elif original.exists() and not have_same_content(original, file):
        copy_file(original, file)


def forget(journal: Journal) -> None:
    """The journal outlives the pointer to its root, since without it nothing would remove that pointer."""
    for root in _roots(journal.takeover):
        restore_record(journal, root)
    journal_file(journal.takeover.config_root).unlink(missing_ok=True)
    tidy(journal.takeover)


def tidy(takeover: Takeover) -> None:
    shutil.rmtree(_originals(takeover), ignore_errors=True)
    for folder in map(installation_folder, _roots(takeover)):
        with suppress(OSError):
            if os.listdir(folder) in ([], [".gitignore"]):
                shutil.rmtree(folder)
    if takeover.default_root:
        with suppress(OSError):
            takeover.default_root.rmdir()


def _settings_files(takeover: Takeover) -> list[Path]:
    root = takeover.config_root
    files = [
        root / ".env",
        takeover.shared_file,
        *(kind_file(root, kind) for kind in AGENT_DIRS),
        root / "projects.json",
    ]
    return list(filter(None, files))


def _roots(takeover: Takeover) -> list[Path]:
    return list(filter(None, (takeover.config_root, takeover.default_root)))


def _originals(takeover: Takeover) -> Path:
    return installation_folder(takeover.config_root) / "before-migration"


def _original(journal: Journal, file: Path) -> Path | None:
    name = journal.saved[str(file)]
    return _originals(journal.takeover) / name if name else None
