"""Each card's pull request: what we have pushed to it, and how it stood when the forge was last asked."""

from enum import StrEnum, auto


class PullState(StrEnum):
    OPEN = auto()
    MERGED = auto()
    CLOSED = auto()


class Ci(StrEnum):
    NONE = auto()
    PENDING = auto()
    PASSED = auto()
    FAILED = auto()
