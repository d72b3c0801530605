"""Writing a file so that a reader, or a crash, sees either the old content or the new."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700


@contextmanager
def _staged(path: Path, text: str, mode: int, durable: bool) -> Iterator[Path]:
    # The name is unique, so two writers never fill one temp file.
    temp = path.with_name(f".{path.name}.{os.getpid()}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temp, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(text.encode(errors="replace"))
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield temp
    finally:
        temp.unlink(missing_ok=True)


def write_atomic(path: Path, text: str, *, mode: int = PRIVATE_FILE, durable: bool = True) -> None:
    """Replace ``path``. Pass ``durable=False`` for a file that we can write again after a power cut."""
    with _staged(path, text, mode, durable) as temp:
        os.replace(temp, path)


def rewrite_users_file(path: Path, text: str) -> None:
    """Replace a file that its user also edits: a symbolic link stays a link, and the mode stays."""
    target = path.resolve()
    target.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    with _staged(target, text, PRIVATE_FILE, durable=True) as temp:
        with suppress(FileNotFoundError):
            temp.chmod(target.stat().st_mode & 0o777)
        os.replace(temp, target)


def create_once(path: Path, text: str) -> str:
    """Write ``path`` unless it exists, and return its content. Among racing callers one wins."""
    if not path.exists():
        with _staged(path, text, PRIVATE_FILE, durable=True) as temp, suppress(FileExistsError):
            os.link(temp, path)
    return path.read_text(encoding="utf-8")


def write_json(path: Path, value: object, *, durable: bool = True) -> None:
    write_atomic(path, json.dumps(value, indent=2) + "\n", durable=durable)


def read_json_object(path: Path) -> dict[str, Any] | None:
    """Read a file that only advises us. One that is missing or broken counts as absent."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
