"""The agents and roles that are installed on this machine."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress

import anyio

from supervisor.agents.role_catalog import publish_roles
from supervisor.agents.role_discovery import discover, shim_folder
from supervisor.agents.roles import Roles
from supervisor.foundation.config import Config
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime

BUILT_IN_REVIEWER = "Reviewer"
ROLES_INTERVAL = 5


def agent_program(config: Config, kind: str) -> Sequence[str] | None:
    """The command that starts an agent. Its path is absolute, so that a project cannot put its own in its place."""
    if kind not in config.kinds:
        return None
    words = config.kinds[kind].settings.agent_command or (kind,)
    # An env file takes the quotes off a value, so a path with spaces arrives as several words.
    for first, *rest in dict.fromkeys((words, (" ".join(words),))):
        if found := shutil.which(os.path.expanduser(first), path=config.environ.get("PATH", os.defpath)):
            return [os.path.abspath(found), *rest]
    return None


def installed_kinds(config: Config) -> list[str]:
    return [kind for kind in config.kind_order if agent_program(config, kind)]


def installed_roles(config: Config) -> Roles:
    return discover(config.home, list(dict.fromkeys((config.primary_kind, *config.kind_order))), config.loop.roles_dir)


def installed_shims(config: Config) -> dict[str, str]:
    return {kind: str(folder) for kind in config.kind_order if (folder := shim_folder(config.home, kind))}


class RoleCache:
    """The installed roles, read from disk at most every few seconds."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._roles = Roles()
        self._read_at: float | None = None

    def current(self) -> Roles:
        if self._read_at is None or anyio.current_time() - self._read_at >= ROLES_INTERVAL:
            config, before = self._runtime.config, self._roles
            self._roles, self._read_at = installed_roles(config), anyio.current_time()
            for warning in set(self._roles.warnings) - set(before.warnings):
                log.warning(warning)
            with suppress(OSError):  # tried again at the next read
                publish_roles(config.root / "roles.json", self._roles, config.primary_kind, self._runtime.clock())
        return self._roles


def reviewer_name(roles: Roles) -> str:
    """To whom review cards are assigned."""
    return role.agent if (role := roles.reviewer()) else BUILT_IN_REVIEWER
