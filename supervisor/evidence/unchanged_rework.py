"""Rework that delivers the very work that was sent back."""

from collections.abc import Iterator

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.submission import Submission


def unchanged_rework(submission: Submission) -> Iterator[CardWarning]:
    """The warning holds: otherwise a second reviewer could approve what the first one, or the user, has rejected."""
    if submission.rework is not None and not submission.rework:
        yield CardWarning("unchanged_rework", "Nothing has changed since the work was sent back.", holds=True)
