"""The files of the old units, which may be missing or edited by hand."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from units.commands import Host

_AGENT_DIRS = (".claude", ".codex", ".agents")  # as in loopstate.legacy.places, which this package may not import


def rendered_folder(agent_dir: Path, scheduler: str) -> Path:
    return agent_dir / "scheduling" / scheduler


def rendered_files(host: Host, scheduler: str, pattern: str) -> Iterator[Path]:
    for name in _AGENT_DIRS:
        yield from sorted(rendered_folder(host.home / name, scheduler).glob(pattern))


def read_text(file: Path) -> str:
    """A file that cannot be read is no evidence."""
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


def split_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()
