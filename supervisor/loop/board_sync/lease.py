"""Our claims last only while the board hears from us. Cut off, we stop our runs before another host may take them."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from loopstate.files import read_json_object, write_json

GRACE = 60  # for the network to come back after a boot or a sleep


@dataclass
class Lease:
    file: Path
    renewed_at: float = 0  # by the wall clock, which the board also goes by, and which runs during sleep
    lapsed_at: float | None = field(default=None, init=False)  # by the monotonic clock, when we first saw it lapsed

    @classmethod
    def read(cls, file: Path) -> "Lease":
        renewed_at = (read_json_object(file) or {}).get("renewed_at")
        return cls(file, renewed_at if isinstance(renewed_at, float) else 0)

    def renew(self, as_of: float) -> None:
        self.renewed_at, self.lapsed_at = as_of, None
        with suppress(OSError):  # without it, a restart only takes the lease for older than it is
            write_json(self.file, {"version": 1, "renewed_at": as_of}, durable=False)

    def has_lapsed(self, limit: float) -> bool:
        """Whether the board has not heard from us for too long. Nothing starts until it confirms our claims."""
        return abs(time.time() - self.renewed_at) > limit

    def is_lost(self, limit: float) -> bool:
        """Whether live runs must stop too. A jump of the clock alone never causes this."""
        if not self.has_lapsed(limit):
            return False
        self.lapsed_at = self.lapsed_at or time.monotonic()
        return time.monotonic() - self.lapsed_at >= min(GRACE, limit)
