"""Finding the role skills in the agents' folders, and reading each one's ``role.json``."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from loopstate.legacy.places import AGENT_DIRS
from supervisor.agents.roles import Role, Roles, is_file_inside
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.text import one_line, printable
from supervisor.foundation.userfile import read_users_file
from supervisor.foundation.vocabulary import Json, strings

SCHEMA = "meerkat-role"
LANES = ("worker", "reviewer")
MAX_ROLES = 32
MAX_ROLE_BYTES = 32 * 1024
MAX_LIST_ITEMS = 16
MAX_NAME_LENGTH = 100

AGENT_FOLDERS = AGENT_DIRS | {"opencode": ".config/opencode"}
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def discover(home: Path, kinds: Sequence[str], roles_dir: Path | None = None, *, needs_id: bool = True) -> Roles:
    """``kinds`` is in scan order. ``roles_dir`` replaces the scan, and its roles belong to the first kind.

    Without ``needs_id``, a role that has none is named after its folder, as TaskPanel's ``detect`` lists it.
    """
    skills = {kind: home / AGENT_FOLDERS[kind] / "skills" for kind in kinds if kind in AGENT_FOLDERS}
    directors = {kind: folder / "meerkat-director" / "SKILL.md" for kind, folder in skills.items()}
    found: dict[str, Role] = {}
    warnings: list[str] = []
    if roles_dir and not os.path.isdir(roles_dir):
        warnings.append(f"There are no roles, since the roles folder {roles_dir} is missing. Check ROLES_DIR.")
    for kind, parent in (dict.fromkeys(kinds[:1], roles_dir) if roles_dir else skills).items():
        for file in _role_files(parent, warnings):
            try:
                if role := _read_role(file, warnings, needs_id=needs_id):
                    found[role.id] = _merged(role, kind, file, found)
            except ConfigError as error:
                warnings.append(f"A role is skipped. {error}")
    return Roles(
        all=tuple(found.values()),
        warnings=tuple(dict.fromkeys(warnings)),
        source=("explicit" if roles_dir else "skills") if found else None,
        director={kind: file for kind, file in directors.items() if os.path.isfile(file)},
    )


def shim_folder(home: Path, kind: str) -> Path | None:
    """The folder of the ``taskctl`` that speaks to the board as this kind."""
    folder = home / AGENT_FOLDERS[kind] / "bin" if kind in AGENT_FOLDERS else None
    return folder if folder and os.path.isfile(folder / "taskctl") else None


def _role_files(parent: Path, warnings: list[str]) -> Iterator[Path]:
    try:
        names = sorted(os.listdir(parent))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        warnings.append(f"Cannot look for roles in {parent}: {error.strerror}.")
        return
    for file in (parent / name / "role.json" for name in names if not name.startswith(".")):
        if os.path.lexists(file) and not os.path.islink(file.parent):
            yield file


def _read_role(file: Path, warnings: list[str], *, needs_id: bool) -> Role | None:
    """Return None for another program's ``role.json``."""
    data = _read_object(file)
    if data.get("schema") != SCHEMA:
        return None
    role_id = _text(data, "id")
    if not (role_id or needs_id):
        role_id = file.parent.name
        warnings.append(f'{file} has no "id", so the supervisor skips this role. Give it one.')
    if not _ID.fullmatch(role_id):
        raise ConfigError(f'{file} needs an "id" of up to 64 letters, digits, dots, dashes and underscores.')
    agent, native_agent = (_text(data, key) or role_id for key in ("agent", "native_agent"))
    if any(name != one_line(name, MAX_NAME_LENGTH) for name in (agent, native_agent)):
        raise ConfigError(f"{file} needs agent names of one line, with up to {MAX_NAME_LENGTH} characters.")
    if not os.path.isfile(file.with_name("SKILL.md")):
        warnings.append(f"{file} has no SKILL.md beside it.")
    reviewer_key = "reviewer_prompt" if data.get("reviewer_prompt") else "reviewer_handoff"
    return Role(
        id=role_id,
        agent=agent,
        native_agent=native_agent,
        lanes=tuple(dict.fromkeys(lane for lane in _items(data, "lanes") if lane in LANES)) or ("worker",),
        title=_text(data, "title") or agent,
        summary=_text(data, "summary"),
        shapes=_items(data, "shapes"),
        responsibilities=_items(data, "responsibilities"),
        boundaries=_items(data, "boundaries"),
        default_reviewer=data.get("default_reviewer") is True,
        system_prompt=_text(data, "system_prompt"),
        self_check=_reference(file, data, "self_check", warnings),
        reviewer_prompt=_reference(file, data, reviewer_key, warnings),
    )


def _merged(role: Role, kind: str, file: Path, found: Mapping[str, Role]) -> Role:
    """The first copy of a role supplies its fields, and later ones only say where else it is installed."""
    if role.id in found:
        role = found[role.id]
    elif rival := next((other for other in found.values() if other.names & role.names), None):
        raise ConfigError(f"{file} reuses a name of the role {rival.id}. Give it its own id and agent.")
    elif len(found) >= MAX_ROLES:
        raise ConfigError(f"{file} is over the limit of {MAX_ROLES} roles.")
    folders = {**role.folders, kind: role.folders.get(kind, file.parent)}
    return replace(role, installed_on=tuple(folders), folders=folders)


def _read_object(file: Path) -> Json:
    if not os.path.isfile(file):
        raise ConfigError(f"{file} is not a file.")
    try:
        data = json.loads(read_users_file(file, MAX_ROLE_BYTES) or "")
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file} is not valid JSON: {error}.") from None
    if not isinstance(data, dict):
        raise ConfigError(f"{file} does not hold a JSON object.")
    return data


def _text(data: Json, key: str) -> str:
    return printable(value).strip() if isinstance(value := data.get(key), str) else ""


def _items(data: Json, key: str) -> tuple[str, ...]:
    return strings([printable(item).strip() for item in strings(data.get(key))])[:MAX_LIST_ITEMS]


def _reference(file: Path, data: Json, key: str, warnings: list[str]) -> str | None:
    if data.get(key) is None:
        return None
    name = _text(data, key)
    is_plain = not (name.startswith("~") or "\\" in name or {"", ".", ".."} & set(name.split("/")))
    if is_plain and name.endswith(".md") and is_file_inside(file.parent, name):
        return name
    warnings.append(f'"{key}" in {file} is ignored. It must be the relative path of a .md file inside that folder.')
    return None
