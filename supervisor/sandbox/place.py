"""The folder in which a job's sandbox keeps its files. No run can see this folder, only the parts that it is given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopstate.files import PRIVATE_FOLDER, read_json_object, write_json
from supervisor.workspace.worktrees.worktree import delete_path

FORMAT_VERSION = 1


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
        """The private git folder of a run that commits, until its commits have come back."""
        return self.path / "repository"

    @property
    def run(self) -> Path:
        """All that lasts for one run. It exists from just before a confined run until that run's end is stored."""
        return self.path / "run"

    @property
    def started(self) -> Path:
        """A run makes this file first of all, so a run without it never got into its sandbox."""
        return self.run / "signs" / "started"

    @property
    def refused_hosts(self) -> Path:
        return self.run / "refused-hosts"

    @property
    def unguarded(self) -> Path:
        """Notes the files of the agent's that no mount protects, so that they can be put back after the run."""
        return self.run / "unguarded.json"

    def unguarded_of_all(self) -> dict[str, str | None]:
        records = (read_record(Place(each).unguarded) for each in self.path.parent.iterdir())
        return {path: target for record in records for path, target in record.get("paths", {}).items()}

    def begin_run(self) -> None:
        self.end_run()
        self.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        self.started.parent.mkdir(parents=True)

    def end_run(self) -> None:
        delete_path(self.run)


def save_record(file: Path, **fields: object) -> None:
    write_json(file, {"version": FORMAT_VERSION, **fields})


def read_record(file: Path) -> dict[str, Any]:
    return read_json_object(file) or {}
