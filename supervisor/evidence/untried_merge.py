"""Rework after a failed landing, whose checks have not met the code with which it failed."""

from collections.abc import Iterator

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.submission import Submission


def untried_merge(submission: Submission) -> Iterator[CardWarning]:
    if submission.rework and (branch := submission.failed_with):
        text = f"It failed its checks once merged with {branch}, and was checked again without that. It may fail again."
        yield CardWarning("untried_merge", text)
