"""A run that a step asks for: its command, and what that command needs to reach."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from supervisor.sandbox.request import Confined, GitUse
from supervisor.workspace.worktrees.worktree import Worktree


@dataclass(frozen=True)
class Access:
    """What a run needs beyond its job's folder. Its environment and its sandbox follow from this."""

    git_use: GitUse = GitUse.LOOKS
    readable: tuple[Path, ...] = ()
    # Private dependencies and commit signing need the user's SSH keys. An agent would be able to push with them.
    ssh_agent: bool = False


@dataclass(frozen=True)
class RunSpec:
    """An agent, which gets ``prompt`` on standard input, or a ``script`` for sh."""

    job: JobRecord  # as it is stored together with the run
    label: str
    access: Access
    timeout: float
    script: str | None = None
    argv: Sequence[str] = ()
    bridge: Sequence[str] = ()  # the words before ``argv``, which stay outside its sandbox
    prompt: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)  # added to the run's environment
    folder: Path | None = None  # where it runs, if that is not the job's own folder
    worktree: Worktree | None = None  # that holds that folder
    is_confined: bool | None = None  # None: the pool decides
    confined: Confined | None = None  # the command inside its sandbox

    @property
    def is_agent(self) -> bool:
        return self.script is None
