"""Cards that recur."""

from dataclasses import dataclass, field
from typing import Any

from loopstate.followed import Followed


@dataclass(frozen=True)
class Schedule(Followed):
    """Its key is the identifier of its first card."""

    every: str = ""  # a duration or a cron expression
    due: float = 0
    card: dict[str, Any] = field(default_factory=dict)  # what the board is asked to create
    last_card: str = ""  # its id
