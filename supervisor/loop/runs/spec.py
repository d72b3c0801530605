"""A run that a step asks for: its command, and what that command needs to reach."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.config import Config
from supervisor.loop.host.paths import working_directory, worktree_of


@dataclass(frozen=True)
class Access:
    """What a run needs. The run's environment, and the options of an agent that confines itself, follow from this."""

    writable: tuple[Path, ...]
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    writes_git: bool = False  # it commits or pushes, so it also writes to the repository's git folders
    network: bool = True
    # Private dependencies and commit signing need the user's SSH keys. An agent would be able to push with them.
    ssh_agent: bool = False

    @classmethod
    def to_workspace(
        cls, config: Config, job: JobRecord, *, writes_git: bool = False, ssh_agent: bool = False
    ) -> "Access":
        """A run writes in its job's folder and reads the project's. It has no use for our settings and tokens."""
        worktree, project = worktree_of(job), Path(job.spec.checkout.folder)
        writable = worktree.path if worktree else working_directory(job)
        return cls((writable,), (project,), (config.root,), writes_git=writes_git, ssh_agent=ssh_agent)


@dataclass(frozen=True)
class RunSpec:
    """An agent, which gets ``prompt`` on standard input, or a ``script`` for sh."""

    job: JobRecord  # as it is stored together with the run
    label: str
    access: Access
    timeout: float
    script: str | None = None
    argv: Sequence[str] = ()
    prompt: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)  # added to the run's environment
    folder: Path | None = None  # where it runs, if that is not the job's own folder

    @property
    def is_agent(self) -> bool:
        return self.script is None
