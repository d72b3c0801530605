"""What an inspector gets to see."""

from dataclasses import dataclass

from supervisor.workspace.patch import Patch


@dataclass(frozen=True)
class Submission:
    """Work that has passed its checks, and is about to be delivered."""

    rework: Patch | None = None  # what has changed since the delivery that was sent back, if one was
    ignored_files: tuple[str, ...] = ()  # what the work wrote where git ignores it
