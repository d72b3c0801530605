"""What Meerkat asks of one repository on a forge. A new kind of forge is one class that answers this.

Every call raises ``ForgeUnavailable`` or ``ForgeRefused`` if it cannot be answered. People are named by their login.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from loopstate.pull_requests import Ci, PullState
from supervisor.foundation.errors import MeerkatError


class ForgeUnavailable(MeerkatError):
    """The forge is down, or limits the rate. The same call may work later."""

    code = "FORGE_UNAVAILABLE"


class ForgeRefused(MeerkatError):
    """The forge has said no, to the token or to this call."""

    code = "FORGE_REFUSED"


@dataclass(frozen=True)
class Rights:
    login: str  # whose token it is
    can_write: bool
    has_issues: bool


@dataclass(frozen=True)
class Issue:
    number: int
    url: str
    title: str
    body: str
    author: str
    labels: tuple[str, ...]
    is_open: bool


@dataclass(frozen=True)
class Labelling:
    id: int  # differs each time that the label is added
    by: str


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    state: PullState
    head: str  # a commit
    branch: str
    base: str
    merge_commit: str | None = None  # only once it is merged


class Stance(Enum):
    APPROVES = auto()
    ASKS_FOR_CHANGES = auto()
    COMMENTS = auto()
    DISMISSED = auto()


@dataclass(frozen=True)
class LineComment:
    id: int
    author: str
    body: str
    path: str
    hunk: str  # the lines of the diff up to the one that it is about


@dataclass(frozen=True)
class Review:
    id: int
    author: str
    stance: Stance
    body: str
    comments: tuple[LineComment, ...] = ()


@dataclass(frozen=True)
class Checks:
    state: Ci
    failed: tuple[str, ...] = ()  # one line for each failure: its name, and what the forge says of it


@dataclass(frozen=True)
class MergeRefusal:
    reason: str  # the forge's words
    is_behind: bool = False  # its rules want the base merged in first


class Forge(Protocol):
    async def rights(self) -> Rights: ...

    async def repository_id(self) -> int: ...

    async def is_writer(self, login: str) -> bool: ...

    async def labelled_issues(self, label: str) -> list[Issue]:
        """The open issues that have the label, in any letter case. No pull request is among them."""

    async def issue(self, number: int) -> Issue | None:
        """None if it was deleted or moved, and never merely because the repository is hidden from the token."""

    async def last_labelling(self, number: int, label: str) -> Labelling | None: ...

    async def close_issue(self, number: int) -> None: ...

    async def comments(self, number: int) -> list[Comment]:
        """Those of an issue or a pull request, lowest id first."""

    async def add_comment(self, number: int, body: str) -> int: ...

    async def edit_comment(self, comment: int, body: str) -> bool:
        """Return whether the comment still exists."""

    async def delete_comment(self, comment: int) -> None:
        """One that is gone already is no error."""

    async def pulls(self, numbers: Sequence[int]) -> list[Pull]:
        """These pull requests, in as few requests as the forge allows."""

    async def find_pull(self, head_repository: str, branch: str, marker: str) -> Pull | None:
        """The newest one, in any state, from that ``OWNER/NAME`` and branch.

        Where a forge forgets a deleted branch's name, it is known by its author and by ``marker`` in its body.
        """

    async def has_open_pull_into(self, branch: str) -> bool: ...

    async def open_pull(self, head_repository: str, branch: str, base: str, title: str, body: str) -> Pull: ...

    async def edit_pull(self, number: int, *, base: str | None = None, body: str | None = None) -> None: ...

    async def close_pull(self, number: int) -> None: ...

    async def reviews(self, number: int) -> list[Review]:
        """Those that were submitted, in the order in which they were."""

    async def checks(self, commit: str) -> Checks:
        """One failure is enough to fail. To pass, one must have succeeded, and all others too or have been skipped."""

    async def failed_logs(self, commit: str) -> dict[str, str]:
        """The end of each failed job's log, by the job's name, as far as the token may read them."""

    async def merge(self, number: int, head: str) -> MergeRefusal | None:
        """Merge it in a way that the repository allows, only if it is at ``head``. Its branch is not deleted."""
