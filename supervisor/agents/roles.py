"""Role skills: folders with a ``role.json`` that give an agent a name on the board and a way of working."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.text import printable
from supervisor.foundation.userfile import read_users_file

MAX_INSTRUCTION_BYTES = 32 * 1024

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


def is_file_inside(folder: Path, name: str) -> bool:
    target = Path(os.path.realpath(folder / name))
    return target.is_relative_to(os.path.realpath(folder)) and os.path.isfile(target)


def _document(folder: Path, name: str | None) -> str:
    # Asked again, since this may be another kind's copy of the skill, and the text goes to a model.
    if not name or not is_file_inside(folder, name):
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
