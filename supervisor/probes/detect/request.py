"""What the caller asked for: the flags and the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


def _working_directory() -> Path:
    try:
        return Path.cwd()
    except OSError:  # it was deleted
        return Path("/")


@dataclass(frozen=True)
class Request:
    environ: Mapping[str, str] = field(repr=False)
    cwd: Path = field(default_factory=_working_directory)
    home: str | None = None
    project: str | None = None
    actor_kind: str | None = None
    checkout: str | None = None
    url: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    env_file: str | None = None
    state_dir: str | None = None
    roles_dir: str | None = None
    taskctl: str | None = None
    timeout_ms: int = 1000
    no_network: bool = False

    def variable(self, name: str) -> str | None:
        return self.environ.get(name, "").strip() or None

    def path(self, text: object, beside: Path | None = None) -> Path | None:
        """None for whatever cannot name a file. A relative path from a file starts ``beside`` that file."""
        if not isinstance(text, str) or not text.strip() or "\0" in text:
            return None
        try:
            os.fsencode(text)
        except UnicodeError:
            return None
        start = beside.parent if beside else self.cwd
        return Path(os.path.normpath(start / os.path.expanduser(text.strip())))

    def named_path(self, variable: str) -> Path | None:
        return self.path(self.variable(variable))
