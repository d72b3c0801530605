"""The service of one config root: what it runs, and the record of how it was installed."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from loopstate.files import write_json
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.installation import (
    create_installation_folder,
    installation_folder,
    service_file,
    service_name,
)
from supervisor.foundation.vocabulary import PREFIX
from supervisor.loop.host.environment import is_base_variable
from units.commands import Host
from units.schedulers import manager_for
from units.service import Manager, Service

FORMAT_VERSION = 1
# These belong to one login, and are wrong by the next.
_PASSING = (
    "TMPDIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION",
    "XDG_SEAT",
    "XDG_VTNR",
    "LC_TERMINAL",
)


@dataclass(frozen=True)
class Deployment:
    scheduler: str
    python: str
    env: Mapping[str, str]
    state_dir: str

    @classmethod
    def from_here(cls, config: Config, scheduler: str) -> "Deployment":
        """The installing shell's PATH is what finds the agents and the projects' tools."""
        env = {
            name: value
            for name, value in config.environ.items()
            if is_base_variable(name) and not name.startswith(_PASSING) and not holds_credentials(value)
        }
        folders = env.get("PATH", os.defpath).split(os.pathsep)
        path = os.pathsep.join(dict.fromkeys(folder for folder in folders if os.path.isabs(folder)))
        places = {"HOME": str(config.user_home), f"{PREFIX}CONFIG_DIR": str(config.root)}
        # Not resolved: the link is what makes it the virtual environment's Python.
        return cls(scheduler, sys.executable, {**env, "PATH": path, **places}, str(config.state.path))

    def manager(self, config: Config) -> Manager:
        return manager_for(self.scheduler, host_of(config))

    def service(self, config: Config) -> Service:
        return Service(
            name=service_name(config.root),
            argv=(self.python, "-I", "-m", "supervisor", "run", "--under", self.scheduler),
            env=self.env,
            working_directory=config.root,
            log_file=service_log(config.root),
            folder=installation_folder(config.root),
            pool_lock=config.state.pool_lock,
        )


def holds_credentials(value: str) -> bool:
    """A proxy's or a package index's URL can have a password or a token in it."""
    return re.search(r"://[^/\s]*@|://\S*\?|^[^/\s]+:[^/\s]*@", value) is not None


def host_of(config: Config) -> Host:
    return Host(config.user_home, config.environ)


def service_log(root: Path) -> Path:
    return root / "logs" / "service.log"


def read_deployment(root: Path) -> Deployment | None:
    try:
        fields = json.loads(service_file(root).read_bytes())
        if fields.pop("version") <= FORMAT_VERSION:
            return Deployment(**fields)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    file = service_file(root)
    raise ConfigError(f"{file} is damaged, or from a newer Meerkat. Upgrade, or delete it and install again.")


def record_deployment(root: Path, deployment: Deployment | None) -> None:
    if deployment is None:
        service_file(root).unlink(missing_ok=True)
    else:
        create_installation_folder(root)
        write_json(service_file(root), {"version": FORMAT_VERSION, **asdict(deployment)})
