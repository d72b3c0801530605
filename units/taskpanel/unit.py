"""One old unit, and what its command line gives away about the installation."""

import os
from dataclasses import dataclass
from pathlib import Path

from units.taskpanel.program import PROGRAM


@dataclass(frozen=True)
class OldUnit:
    scheduler: str
    name: str
    words: tuple[str, ...] = ()  # its variables as NAME=VALUE, and its command line
    file: str | None = None  # launchd: the plist that it was loaded from
    is_enabled: bool = True  # systemd keeps these two apart
    is_active: bool = True
    lines: str = ""  # cron: its part of the crontab
    follows: str = ""  # cron: a digest of all that stood before that part

    def __str__(self) -> str:
        return f"{self.name} ({self.scheduler})"

    @property
    def identity(self) -> tuple[str, str]:
        return self.scheduler, self.lines or self.name

    @property
    def kind(self) -> str | None:
        return self._value("--actor-kind")

    @property
    def program_root(self) -> Path | None:
        roots = (Path(word.removesuffix(f"/{PROGRAM}")) for word in self.words if word.endswith(f"/{PROGRAM}"))
        return next(filter(Path.is_absolute, roots), None)

    @property
    def config_root(self) -> Path | None:
        if named := self._path("MEERKAT_TASKPANEL_CONFIG_DIR"):
            return named
        log = self._path("--log")
        # Early revisions log into the state directory, which says nothing about the root.
        if log and log.parent.name == "logs" and log.parent != self.state_dir:
            return log.parent.parent
        return self.program_root

    @property
    def state_dir(self) -> Path | None:
        file = self._path("--state")
        return self._path("--state-dir") or (file.parent if file else self._path("MEERKAT_TASKPANEL_STATE_DIR"))

    @property
    def shared_file(self) -> Path | None:
        return self._path("--env-file") or self._path("MEERKAT_TASKPANEL_ENV_FILE")

    def is_like(self, other: "OldUnit") -> bool:
        """Whether one is the other, loaded again. A bare cron line is named by its place, so its text decides."""
        is_bare = self.lines and not self.lines.startswith("#")
        return self.scheduler == other.scheduler and (self.lines == other.lines if is_bare else self.name == other.name)

    def _value(self, name: str) -> str | None:
        for word, following in zip(self.words, (*self.words[1:], None), strict=False):
            if word == name:
                return following
            if word.startswith(f"{name}="):
                return word.removeprefix(f"{name}=")
        return None

    def _path(self, name: str) -> Path | None:
        value = self._value(name)
        return Path(os.path.normpath(value)) if value and os.path.isabs(value) else None
