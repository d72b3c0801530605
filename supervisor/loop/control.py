"""Reaching a running supervisor from another process."""

from loopstate import fifo
from loopstate.paths import StateDir

WAKE = "wake"
STOP = "stop"
EXAMINE = "examine"


def is_running(state: StateDir) -> bool:
    """Asked of its pipe and not of its lock, since trying the lock could turn away a supervisor that is starting."""
    return fifo.tell(state.control)


def wake(state: StateDir) -> bool:
    """Have it reread its settings and make a pass. Return whether it runs."""
    return fifo.tell(state.control, WAKE)


def ask_to_stop(state: StateDir) -> bool:
    return fifo.tell(state.control, STOP)


def ask_to_examine(state: StateDir) -> bool:
    """Have it answer the requests that ``doctor`` has left."""
    return fifo.tell(state.control, EXAMINE)
