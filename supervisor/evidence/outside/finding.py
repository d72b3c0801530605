"""One change on the user's side, in the words of its warning."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from loopstate.lifecycle.record import CardWarning
from supervisor.foundation.text import printable
from supervisor.workspace.git import readable

MAX_IN_COMMAND = 5  # a command reads any more names from a file


@dataclass(frozen=True)
class SavedFile:
    text: str  # decoded as a file name is, so that no byte is lost
    mode: int = 0o600
    link: str | None = None  # where it points, if it is a symbolic link
    written_at: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Finding:
    code: str
    what: str
    way_back: str = ""  # a command for sh
    holds: bool = False  # the run is known to have done it, or nothing is known at all
    path: str | None = None
    is_damage: bool = True  # then it raises an alert
    occasion: int = 0  # tells this change from an earlier one with the same words
    commits: tuple[str, ...] = ()  # those that the way back needs, and that git might otherwise delete
    files: Mapping[str, SavedFile] = field(default_factory=dict)  # those that the way back reads, by path

    def warning(self) -> CardWarning:
        text = f"{self.what} The way back: {self.way_back}" if self.way_back else self.what
        return CardWarning(self.code, printable(readable(text)), self.holds, self.path and readable(self.path))


def not_compared(what: str, why: str) -> Finding:
    text = f"Meerkat could not compare {what} before and after a run, so it may have missed damage there: {why}"
    return Finding("inspection_failed", text, holds=True, is_damage=False)
