"""Rework after a failed landing, whose checks have not met the code with which it failed."""

from collections.abc import Iterator

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.submission import Submission


def untried_merge(submission: Submission) -> Iterator[CardWarning]:
    if submission.rework and (branch := submission.failed_with):
        text = f"Its landing failed on the merge with {branch}. Its checks have since run without that merge."
        yield CardWarning("untried_merge", text)
