"""What a takeover will do, and that plan as the journal keeps it."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from loopstate.files import write_atomic
from supervisor.install.takeover import limits
from supervisor.install.takeover.disk import sync_folder
from supervisor.install.takeover.journal import FORMAT_VERSION, Stage, journal_file, read_journal, unreadable
from units.taskpanel import OldUnit

_PATHS = ("config_root", "target", "source", "shared_file", "default_root")


@dataclass(frozen=True)
class Takeover:
    config_root: Path
    primary_kind: str
    target: Path  # our state directory
    source: Path | None = None  # the Node loop's, which may be the same path
    shared_file: Path | None = None  # only where it is not <config root>/.env
    default_root: Path | None = None  # only where it has to point to the config root
    copies: Mapping[str, str] = field(default_factory=dict)  # settings files to make, and where each comes from
    units: tuple[OldUnit, ...] = ()
    is_switched_off: bool = False
    keeps_target: bool = False  # there is no old state, and Meerkat already works there
    only_stops: bool = False  # the migration is over, and the old units are back
    later_state: tuple[Path, ...] = ()  # what they have written since

    def with_units(self, units: Iterable[OldUnit]) -> "Takeover":
        """A unit stays as it was first found, since we may have stopped it halfway since."""
        known = {unit.identity for unit in self.units}
        return replace(self, units=(*self.units, *(unit for unit in units if unit.identity not in known)))

    def describe(self, *, may_merge: bool = True) -> list[str]:
        stopping = [f"Stop {unit}." for unit in self.units]
        if self.only_stops:
            return ["TaskPanel's loop is loaded again.", *stopping, *map(not_merged, self.later_state)]
        lines = [f"Take over the TaskPanel installation in {self.config_root}, for {self.primary_kind}.", *stopping]
        lines += [f"Copy {origin} to {file}." for file, origin in self.copies.items()]
        if self.source:
            lines.append(f"Import the queue, worktrees and conversations in {self.source} into {self.target}.")
            lines.append(f"Keep the old state as {os.path.realpath(self.source)}.migrated-<time>.")
        lines.append(f"Keep TaskPanel's limits, unless a setting says otherwise: {limits.IN_WORDS}.")
        lines.append(
            "Merge cards in auto mode once their review approves, unless WORKFLOW is no. "
            "To migrate with it off: ./install.sh --workflow no"
            if may_merge
            else "Review no card, and merge only those that you accept."
        )
        if self.is_switched_off:
            lines.append("Start paused, since TaskPanel's loop was switched off.")
        return lines


def not_merged(folder: Path) -> str:
    return f"{folder} holds state that TaskPanel's loop wrote after the migration. It is not merged."


@dataclass(frozen=True)
class Journal:
    """It holds no list of finished steps: each step sees on the disk whether it is still to do."""

    takeover: Takeover
    stamp: str
    saved: Mapping[str, str | None]  # each settings file and record, and the name of its copy if it existed
    stage: Stage = Stage.MIGRATING

    def beside(self, path: Path, label: str) -> Path:
        return path.with_name(f"{path.name}.{label}-{self.stamp}")

    # Links are followed, so that state which was put on another disk stays there.
    @property
    def target(self) -> Path:
        return self.takeover.target.resolve()

    @property
    def source(self) -> Path | None:
        return self.takeover.source and self.takeover.source.resolve()

    @property
    def backup(self) -> Path | None:
        return self.source and self.beside(self.source, "migrated")

    @property
    def staging(self) -> Path:
        return self.beside(self.target, "staging")

    def save(self) -> None:
        file = journal_file(self.takeover.config_root)
        write_atomic(file, json.dumps({"version": FORMAT_VERSION, **asdict(self)}, indent=2, default=str) + "\n")
        sync_folder(file.parent)


def load_journal(root: Path) -> Journal | None:
    if (document := read_journal(root)) is None:
        return None
    try:
        fields = document["takeover"]
        typed = {name: fields[name] and Path(fields[name]) for name in _PATHS}
        units = tuple(OldUnit(**{**unit, "words": tuple(unit["words"])}) for unit in fields["units"])
        takeover = Takeover(**{**fields, **typed, "units": units, "later_state": ()})
        return Journal(takeover, document["stamp"], document["saved"], Stage(document["stage"]))
    except (KeyError, TypeError):
        raise unreadable(root) from None
