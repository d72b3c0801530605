"""What a way to land must be able to do."""

from dataclasses import dataclass
from typing import Protocol

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.runs.spec import RunSpec
from supervisor.loop.runtime import Runtime
from supervisor.workspace.worktrees.worktree import Worktree


@dataclass(frozen=True)
class Merged:
    note: str = ""


@dataclass(frozen=True)
class TargetMoved:
    """The merge branch is no longer where it was when the checks began."""


@dataclass(frozen=True)
class Refused:
    """The remote has turned the push down, perhaps for what one of its commits holds."""

    error: MeerkatError


class LandingMethod(Protocol):
    moves_branch: bool

    async def find_target(self, runtime: Runtime, job: JobRecord) -> str | None:
        """The commit that the work is to land on, as it is now."""

    async def check_out(self, job: JobRecord, scratch: Worktree, target: str) -> str:
        """Put what is to land in ``scratch``, and return its commit. ``target`` is the merge branch's commit."""

    async def land(self, runtime: Runtime, job: JobRecord) -> Merged | TargetMoved | Refused | RunSpec:
        """Land the commit that has passed the checks. A run that it asks for must print a proposal's URL last."""

    async def may_have_landed(self, job: JobRecord) -> bool:
        """Whether a landing that is at its last step is past the point at which a decision could stop it."""
