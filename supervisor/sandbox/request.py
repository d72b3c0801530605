"""What a run needs from its sandbox, and what the sandbox answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from supervisor.agents.kind import OwnFiles
from supervisor.foundation.errors import MeerkatError
from supervisor.sandbox.place import Place
from supervisor.workspace.worktrees.worktree import Worktree


class SandboxError(MeerkatError):
    code = "SANDBOX_FAILED"


class GitUse(Enum):
    LOOKS = auto()  # whatever the run does in git is dropped
    FETCHES_SUBMODULES = auto()  # the same, and it reads the copies of the submodules on this machine
    COMMITS = auto()  # its branch comes back
    WORKS = auto()  # the same, and it finds git as its last turn left it


@dataclass(frozen=True)
class Request:
    place: Place
    caches: Path  # the project's
    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    argv: Sequence[str] = ()
    script: str | None = None  # for sh, in place of ``argv``
    worktree: Worktree | None = None  # without one, the run writes in ``cwd``
    git_use: GitUse = GitUse.LOOKS
    agent: OwnFiles | None = None
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    hosts: Sequence[str] = ()  # the only ones that it may reach. With none, the network is open

    @property
    def home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())


@dataclass(frozen=True)
class Confined:
    argv: Sequence[str]
    env: Mapping[str, str] = field(repr=False)
    sessions: Mapping[Path, Path] = field(default_factory=dict)  # where the agent's private folders really are
