"""What a run needs from its sandbox, and what the sandbox answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from supervisor.agents.kind import OwnFiles
from supervisor.foundation.errors import MeerkatError
from supervisor.keeper.program import CONFINED
from supervisor.sandbox.place import Place
from supervisor.workspace.worktrees.worktree import Worktree


class SandboxError(MeerkatError):
    code = "SANDBOX_FAILED"


class GitUse(Enum):
    LOOKS = auto()  # whatever the run does in git is dropped
    SETS_UP = auto()  # the same but for the hooks that it installs, and it can fetch the submodules from this machine
    HAS_COPY = auto()  # it has a repository of its own, which is thrown away, and from which nothing is read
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
    keeps_home: bool = False  # for an agent, whose next turn must find its conversation

    def save_script(self) -> Path:
        (file := self.place.run / "script.sh").write_text(f"{self.script}\n", encoding="utf-8", errors="replace")
        return file

    @property
    def home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())


@dataclass(frozen=True)
class Confined:
    argv: Sequence[str]
    env: Mapping[str, str] = field(repr=False)
    sessions: Mapping[Path, Path] = field(default_factory=dict)  # where the agent's private folders really are

    def behind(self, bridge: Sequence[str]) -> "Confined":
        """This command, as a bridge runs it. The bridge is no sandbox, so its keeper must not take it for one."""
        if not bridge:
            return self
        env = {name: value for name, value in self.env.items() if name != CONFINED}
        return replace(self, argv=[*bridge, "/usr/bin/env", f"{CONFINED}=1", *self.argv], env=env)
