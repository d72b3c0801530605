"""The agents and roles that are installed on this machine."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress

import anyio

from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.agents.registry import KINDS, kind_in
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
    """Those that take a card that names none. A kind outside the order is used only if none in it is installed."""
    ordered = [kind for kind in config.kind_order if not why_unusable(config, kind)]
    return ordered or [
        kind for kind in config.kinds if kind not in config.kind_order and not why_unusable(config, kind)
    ]


def why_unusable(config: Config, kind: str) -> Wait | None:
    if kind not in config.kinds:
        reason = f"It asks for the agent {kind!r}. Choose one of {', '.join(config.kinds)} with: meerkat edit --kind"
        return Wait.of(WaitCode.NO_AGENT, reason, remedy="meerkat edit CARD --kind KIND")
    if agent_program(config, kind):
        return missing_protocol(config, kind)
    remedy = kind_in(config, kind).install_hint
    return Wait.of(
        WaitCode.NO_AGENT, f"Its agent, {kind}, is not installed or not on PATH. Run: {remedy}", remedy=remedy
    )


def missing_protocol(config: Config, kind: str) -> Wait | None:
    """A wrong guess would send the protocol's messages to a model as its prompt."""
    if kind in KINDS or config.kinds[kind].settings.agent_protocol:
        return None
    remedy = f"meerkat config set AGENT_PROTOCOL acp --kind {kind}"
    reason = f"{kind} has no protocol yet. Say whether it speaks acp or is plain: {remedy}"
    return Wait.of(WaitCode.NO_AGENT, reason, remedy=remedy)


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
