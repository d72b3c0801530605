"""The files that managers keep, with failures that name the path."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from units.service import Service, ServiceError

HEADER = "# Written by `meerkat service install`, which will overwrite any edit."


def stopped_flag(service: Service) -> Path:
    """Remembers a stop for the schedulers that cannot."""
    return service.folder / f"{service.name}.stopped"


def prepare(service: Service) -> None:
    """Schedulers create no folders, and would make the log readable by everyone."""
    for folder in (service.working_directory, service.log_file.parent):
        with _explained("create", folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _explained("create", service.log_file):
        os.close(os.open(service.log_file, os.O_WRONLY | os.O_CREAT, 0o600))


def read(path: Path) -> str | None:
    with _explained("read", path), suppress(FileNotFoundError, NotADirectoryError):
        return path.read_text(encoding="utf-8", errors="replace")
    return None


def write(path: Path, text: str) -> None:
    """A scheduler may read at any moment, so it finds the old text or the new one."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    with _explained("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("w", encoding="utf-8") as file:
                os.fchmod(file.fileno(), 0o644)  # launchd rejects what a lax umask would give
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def remove(*paths: Path) -> None:
    for path in paths:
        with _explained("remove", path):
            path.unlink(missing_ok=True)


def remove_generated(service: Service, *paths: Path) -> None:
    remove(*paths, stopped_flag(service))
    with suppress(OSError):  # it is gone, or holds something that is not ours
        service.folder.rmdir()


@contextmanager
def _explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ServiceError(
            f"Cannot {verb} {path}: {error.strerror}. Check its folder's permissions and the free space."
        ) from error
