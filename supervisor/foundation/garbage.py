"""Python's collector of reference cycles, set for programs that make many records and few cycles."""

import atexit
import gc

OBJECTS_BETWEEN_COLLECTIONS = 10_000


def collect_seldom() -> None:
    """At Python's default, a list of 10,000 cards and every imported module are walked again and again."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # the last walk would only free what the system is about to take back
