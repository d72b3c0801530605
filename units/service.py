"""What is to be kept alive, and what every scheduler's manager can do with it."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

SCHEDULERS = ("systemd", "launchd", "cron", "none")
OPEN_FILES = 8192
STOP_SECONDS = 50  # macOS allows an agent no more than 60


class ServiceError(Exception):
    """The message names the cause and the remedy."""


@dataclass(frozen=True)
class Service:
    name: str
    argv: tuple[str, ...]  # starts with the absolute path of a Python
    env: Mapping[str, str]  # written to files that others can read, so never a secret
    working_directory: Path
    log_file: Path  # takes standard output and standard error
    folder: Path  # for the files that managers generate
    pool_lock: Path

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", self.name):
            raise ServiceError(f"{self.name!r} cannot name a service. Use ASCII letters, digits, '-' and '_'.")
        for path in map(str, (self.argv[0], self.working_directory, self.log_file, self.folder, self.pool_lock)):
            _check_text(path, f"The path {path!r}")
            if not path.startswith("/"):
                raise ServiceError(f"A service cannot find the relative path {path!r}. Give the full path.")
        for argument in self.argv:
            _check_text(argument, f"The argument {argument!r}")
        for name, value in self.env.items():
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise ServiceError(f"{name!r} cannot name a service's variable. Use ASCII letters, digits and '_'.")
            _check_text(value, f"The variable {name}")


@dataclass(frozen=True)
class UnitState:
    installed: bool  # the file or the crontab block is there
    loaded: bool  # the manager keeps it alive now
    current: bool  # what is installed is what would be rendered now
    warnings: tuple[str, ...] = ()
    remedy: str | None = field(default=None, compare=False)  # the command that ends those warnings


NOT_INSTALLED = UnitState(installed=False, loaded=False, current=False)


class Manager(Protocol):
    name: str
    # Whether stopping, restarting, installing and uninstalling signal the running supervisor. If not, the caller ends
    # it after `stop` or `uninstall`. To replace it, stop it first, or cron may start the old unit again in between.
    owns_process: bool

    def unavailable(self) -> str | None:
        """Why this scheduler cannot be used here."""

    def render(self, service: Service) -> str:
        """The unit's text. It touches nothing, and works on any OS."""

    def install(self, service: Service) -> None:
        """Write and load the unit, and start the service from it."""

    def uninstall(self, service: Service) -> None:
        """Remove whatever is there of the unit."""

    def start(self, service: Service) -> None: ...

    def stop(self, service: Service) -> None:
        """It stays stopped, even across a reboot, until it is started, restarted or installed."""

    def restart(self, service: Service) -> None: ...

    def state(self, service: Service) -> UnitState:
        """Only reads."""


def not_installed(service: Service, scheduler: str) -> ServiceError:
    return ServiceError(
        f"The service {service.name} is not installed. Run `meerkat service install --scheduler {scheduler}`."
    )


def _check_text(text: str, subject: str) -> None:
    # A surrogate stands for a byte that is not UTF-8.
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ServiceError(
            f"{subject} holds a control character or a byte that is not UTF-8, which a unit cannot carry. Remove it."
        )
