"""What an inspector gets to see."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from supervisor.workspace.trees import ChangedFile


@dataclass(frozen=True)
class Rules:
    """What the card and its project say about its work."""

    checks: tuple[str, ...] = ()
    are_projects_checks: bool = True  # and so they pass on the base, unlike a card's own
    folder: str = ""  # where they run, from the top of the repository
    tests: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    check_retries: int = 1
    is_script: bool = False
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # the user's own, and where each is from


class Seen(Enum):
    TEST_ADDED = auto()
    TEST_REMOVED = auto()
    ASSERTION_ADDED = auto()
    SKIP_ADDED = auto()
    SKIP_REMOVED = auto()
    MARKER_ADDED = auto()
    MARKER_REMOVED = auto()
    ESCAPING_LINK = auto()
    LARGE_FILE = auto()
    SECRET = auto()  # by its looks
    OWN_SECRET = auto()


class Sighting(NamedTuple):
    """One place in the work that an inspector cares about. A diff can be of any size, so only these are kept of it."""

    what: Seen
    path: str
    line: int | None = None
    name: str = ""  # of the test, of the kind of secret, and so on
    object_id: str = ""
    value: str = ""  # a text whose presence in the base would make this no news. It is never shown


@dataclass(frozen=True)
class Submission:
    """A card's work, from its start to its tip."""

    rules: Rules = Rules()
    changes: Sequence[ChangedFile] = ()
    sightings: Iterable[Sighting] = field(default=(), repr=False)
    renamed: frozenset[str] = frozenset()  # the new names of files that were moved, with or without edits
    rework: Sequence[ChangedFile] | None = None  # what has changed since the delivery that was sent back, if one was
    conflicts: tuple[str, ...] = ()  # the files for whose conflict it was sent back, unless that has been merged in
    failed_with: str | None = None  # the branch with which its landing failed a check, unless that has been merged in
    dropped: tuple[str, ...] = ()  # the commits that it once started from, still has, and was to leave behind
    ignored_files: tuple[str, ...] = ()  # what the work wrote where git ignores it

    def seen(self, what: Seen) -> list[Sighting]:
        return [each for each in self.sightings if each.what == what]

    @cached_property
    def by_path(self) -> dict[str, ChangedFile]:
        return {change.path: change for change in self.changes}

    def is_in_tip(self, sighting: Sighting) -> bool:
        """Whether the work still has it, and not only one of its earlier commits."""
        if (change := self.by_path.get(sighting.path)) is None:  # which of a submodule's commits has it is not known
            return any(str(parent) in self.by_path for parent in PurePosixPath(sighting.path).parents)
        return bool(change.new and change.new.blob == sighting.object_id)


def place(sighting: Sighting) -> str:
    return f"{sighting.path}:{sighting.line}" if sighting.line else sighting.path
