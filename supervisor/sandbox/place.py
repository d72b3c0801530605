"""The folder in which a job's sandbox keeps its files. No run can see this folder, only the parts that it is given."""

import os
import time
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from loopstate.files import PRIVATE_FILE, PRIVATE_FOLDER, read_json_object, write_json
from supervisor.workspace.locks import exclusively
from supervisor.workspace.worktrees.worktree import Worktree, delete_path

FORMAT_VERSION = 1
LONGEST_RUN = 24 * 3600  # an older record was left by a `doctor` that was killed


@dataclass
class Pending:
    """What must be done after a run before anything outside trusts its files. It is stored until that is done."""

    started_unwritten: int = 0  # the time at which ``Place.started`` was made
    unguarded: dict[str, str | None] = field(default_factory=dict)  # see ``agent_folder.unguarded``
    mounted: dict[str, int] = field(default_factory=dict)  # the inode of each setting that a mount protects
    empty_git: str | None = None  # the folder that keeps a plain folder from becoming a repository
    checkout: tuple[str, str, str] | None = None  # a worktree's root, name and branch
    own_name: str = ""  # of that worktree's folder in the git folder
    is_set_up: bool = False
    tip: str | None = None  # of the branch that comes back, if one does
    index_written: int | None = None

    @property
    def worktree(self) -> Worktree | None:
        return Worktree(Path(self.checkout[0]), *self.checkout[1:]) if self.checkout else None


@dataclass(frozen=True)
class Place:
    path: Path

    @property
    def home(self) -> Path:
        """The stand-in for the user's home, which lasts from one turn of the card's agent to the next."""
        return self.path / "home"

    @property
    def agent(self) -> Path:
        """The card's own conversations."""
        return self.path / "agent"

    @property
    def repository(self) -> Path:
        """The private git folder of a run that commits, at least until its commits have come back."""
        return self.path / "repository"

    @property
    def installed_hooks(self) -> Path:
        """What set-up has done to git's hooks, which holds for the job's later runs."""
        return self.path / "hooks"

    @property
    def must_sign(self) -> Path:
        """It exists if the repository signs its commits, and a run with no key has been given it."""
        return self.path / "must-sign"

    @property
    def run(self) -> Path:
        """All that lasts for one run. It exists if the job's last run was confined, until the job stops running."""
        return self.path / "run"

    @property
    def throw_away_repository(self) -> Path:
        """The private git folder of a run whose branch does not come back."""
        return self.run / "repository"

    @property
    def started(self) -> Path:
        """A run writes to this file first of all, so one that has not never got into its sandbox."""
        return self.run / "started"

    @property
    def refused_hosts(self) -> Path:
        return self.run / "refused-hosts"

    @property
    def pending_file(self) -> Path:
        return self.path / "pending.json"

    def pending(self) -> Pending | None:
        record = read_record(self.pending_file)
        return Pending(**record["pending"]) if record else None

    def save_pending(self, pending: Pending) -> None:
        save_record(self.pending_file, pending=asdict(pending))

    def pending_of_all(self) -> list[Pending]:
        """Those of every job's live run."""
        found: list[Pending] = []
        for name in os.listdir(self.path.parent):
            try:
                is_live = time.time() - os.stat(f"{self.path.parent}/{name}/pending.json").st_mtime < LONGEST_RUN
            except OSError:
                continue
            found += filter(None, [Place(self.path.parent / name).pending()] if is_live else [])
        return found

    def locked(self) -> AbstractAsyncContextManager[None]:
        """It keeps tidying apart from the beginning of a run, since `meerkat take` begins one once the job stops."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return exclusively(self.path.with_suffix(".lock"), mode=PRIVATE_FILE)

    def delete(self) -> None:
        delete_path(self.path)
        delete_path(self.path.with_suffix(".lock"))

    def begin_run(self) -> Pending:
        self.end_run()
        self.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        self.run.mkdir()
        self.started.touch()
        return Pending(self.started.stat().st_ctime_ns)

    def end_run(self) -> None:
        delete_path(self.run)

    def has_started(self, pending: Pending | None) -> bool:
        """A run can empty the file again, but cannot set its time of change back."""
        if not (pending and self.started.exists()):
            return True
        return (found := self.started.stat()).st_size > 0 or found.st_ctime_ns != pending.started_unwritten


def save_record(file: Path, **fields: object) -> None:
    write_json(file, {"version": FORMAT_VERSION, **fields})


def read_record(file: Path) -> dict[str, Any]:
    return read_json_object(file) or {}
