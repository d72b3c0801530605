"""What an install has recorded, so that later commands and the service agree on where everything is."""

import hashlib
import json
import os
import pwd
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from loopstate.files import PRIVATE_FOLDER, create_once, write_json
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.vocabulary import AGENT_KINDS, DEFAULT_ROOT_NAME, RUN_COMMAND

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Installation:
    config_root: str | None = None  # only in the default root's record: the root that is used in its place
    primary_kind: str | None = None
    shared_file: str | None = None
    from_taskpanel: bool = False
    settings: Mapping[str, str] = field(default_factory=dict)  # they replace defaults, so any file beats them


def installation_folder(root: Path) -> Path:
    return root / "installation"


def create_installation_folder(root: Path) -> Path:
    folder = installation_folder(root)
    for each in (root, folder):
        each.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    create_once(folder / ".gitignore", "*\n")  # a config root is often a git checkout
    return folder


def service_name(root: Path) -> str:
    """The plain name is for the account's own default root, whatever HOME says, since units belong to the account."""
    with suppress(KeyError):
        if root.resolve() == Path(pwd.getpwuid(os.getuid()).pw_dir, DEFAULT_ROOT_NAME).resolve():
            return "meerkat"
    return f"meerkat-{hashlib.sha256(bytes(root.resolve())).hexdigest()[:8]}"


def service_file(root: Path) -> Path:
    return installation_folder(root) / "service.json"


def start_command(root: Path) -> str:
    """The command that starts a supervisor. Beside an installed service, `meerkat run` would take its place."""
    return "meerkat service start" if service_file(root).exists() else RUN_COMMAND


def record_file(root: Path) -> Path:
    return installation_folder(root) / "record.json"


def read_installation(root: Path) -> Installation:
    try:
        fields = json.loads(record_file(root).read_bytes())
        if fields.pop("version") <= FORMAT_VERSION and _is_sound(installation := Installation(**fields)):
            return installation
    except (FileNotFoundError, NotADirectoryError):
        return Installation()
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise ConfigError(
        f"{record_file(root)} is unreadable, or from a newer Meerkat. Upgrade, or restore it from a backup."
    )


def _is_sound(record: Installation) -> bool:
    texts = (record.config_root, record.shared_file, *record.settings.values())
    are_texts = all(text is None or (isinstance(text, str) and "\0" not in text) for text in texts)
    return are_texts and (not record.primary_kind or record.primary_kind in AGENT_KINDS)


def write_installation(root: Path, installation: Installation) -> None:
    create_installation_folder(root)
    write_json(record_file(root), {"version": FORMAT_VERSION, **asdict(installation)})
