"""Role skills: folders with a ``role.json`` that give an agent a name on the board and a way of working."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopstate.legacy.places import AGENT_DIRS
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.text import one_line, printable
from supervisor.foundation.userfile import read_users_file
from supervisor.foundation.vocabulary import Json, strings

LANES = ("worker", "reviewer")
MAX_ROLES = 32
MAX_ROLE_BYTES = 32 * 1024
MAX_LIST_ITEMS = 16
MAX_NAME_LENGTH = 100
MAX_INSTRUCTION_BYTES = 32 * 1024

AGENT_FOLDERS = AGENT_DIRS | {"opencode": ".config/opencode"}
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n.*?^---[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Role:
    id: str
    agent: str  # its name on the board
    native_agent: str = ""
    lanes: tuple[str, ...] = ("worker",)
    title: str = ""
    summary: str = ""
    shapes: tuple[str, ...] = ()
    responsibilities: tuple[str, ...] = ()
    boundaries: tuple[str, ...] = ()
    default_reviewer: bool = False
    system_prompt: str = ""
    self_check: str | None = None  # these two are paths inside its folder
    reviewer_prompt: str | None = None
    installed_on: tuple[str, ...] = ()  # in scan order
    folders: Mapping[str, Path] = field(default_factory=dict, hash=False)

    @property
    def names(self) -> set[str]:
        return {self.id.casefold(), self.agent.casefold()}

    def instructions(self, kind: str, lane: str) -> str:
        """What the agent's prompt says about the role. A kind that lacks the skill is shown another's copy."""
        folder = self.folders.get(kind) or next(iter(self.folders.values()), None)
        title = f" ({self.title})" if self.title not in ("", self.agent) else ""
        parts = [
            f"You are {self.agent}{title}. {self.summary}".strip(),
            self.system_prompt,
            _bullets("Your responsibilities:", self.responsibilities),
            _bullets("Your boundaries:", self.boundaries),
        ]
        if folder:
            parts += [
                _document(folder, "SKILL.md"),
                _document(folder, self.reviewer_prompt if lane == "reviewer" else self.self_check),
                f"The files of this role, in full, are in {folder}. Paths in its instructions start there.",
            ]
        return "\n\n".join(_shortened([printable(part) for part in parts if part], MAX_INSTRUCTION_BYTES))


@dataclass(frozen=True)
class Roles:
    all: tuple[Role, ...] = ()
    warnings: tuple[str, ...] = ()
    source: str | None = None  # "skills", "explicit", or None where there is no role
    director: Mapping[str, Path] = field(default_factory=dict, hash=False)  # its SKILL.md, by kind

    def find(self, name: str, lane: str) -> Role | None:
        return next((role for role in self.all if lane in role.lanes and name.strip().casefold() in role.names), None)

    def reviewer(self) -> Role | None:
        reviewers = [role for role in self.all if "reviewer" in role.lanes]
        return min(reviewers, key=lambda role: not role.default_reviewer, default=None)


def discover(home: Path, kinds: Sequence[str], roles_dir: Path | None = None) -> Roles:
    """``kinds`` is in scan order. ``roles_dir`` replaces the scan, and its roles belong to the first kind."""
    skills = {kind: home / AGENT_FOLDERS[kind] / "skills" for kind in kinds if kind in AGENT_FOLDERS}
    directors = {kind: folder / "meerkat-director" / "SKILL.md" for kind, folder in skills.items()}
    found: dict[str, Role] = {}
    warnings: list[str] = []
    if roles_dir and not os.path.isdir(roles_dir):
        warnings.append(f"There are no roles, since the roles folder {roles_dir} is missing. Check ROLES_DIR.")
    for kind, parent in (dict.fromkeys(kinds[:1], roles_dir) if roles_dir else skills).items():
        for file in _role_files(parent, warnings):
            try:
                if role := _read_role(file, warnings):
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


def _read_role(file: Path, warnings: list[str]) -> Role | None:
    """Return None for another program's ``role.json``."""
    data = _read_object(file)
    if data.get("schema") != "meerkat-role":
        return None
    if not _ID.fullmatch(role_id := _text(data, "id")):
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
    if not os.path.isfile(file):  # opening a pipe would wait for ever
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
    if is_plain and name.endswith(".md") and _is_file_inside(file.parent, name):
        return name
    warnings.append(f'"{key}" in {file} is ignored. It must be the relative path of a .md file inside that folder.')
    return None


def _is_file_inside(folder: Path, name: str) -> bool:
    target = Path(os.path.realpath(folder / name))
    return target.is_relative_to(os.path.realpath(folder)) and os.path.isfile(target)


def _document(folder: Path, name: str | None) -> str:
    # Asked again, since this may be another kind's copy of the skill, and the text goes to a model.
    if not name or not _is_file_inside(folder, name):
        return ""
    try:
        return _FRONT_MATTER.sub("", printable(read_users_file(folder / name) or "")).strip()
    except ConfigError:
        return f"Read {folder / name} and follow it."


def _bullets(heading: str, items: Sequence[str]) -> str:
    return "\n- ".join([heading, *items]) if items else ""


def _shortened(parts: Sequence[str], limit: int) -> list[str]:
    """Only the longest parts are cut, so that a long skill never pushes out the boundaries or the self-check."""
    encoded = [part.encode() for part in parts]
    sizes = sorted(map(len, encoded))
    share = max((limit - sum(sizes[:index])) // (len(sizes) - index) for index in range(len(sizes)))
    return [part.decode() if len(part) <= share else part[:share].decode(errors="ignore") + "…" for part in encoded]
