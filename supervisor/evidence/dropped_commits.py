"""Work that still carries commits which its predecessor or the base has dropped."""

from collections.abc import Iterator

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.submission import Submission
from supervisor.workspace.git import listed


def dropped_commits(submission: Submission) -> Iterator[CardWarning]:
    if submission.dropped:
        text = (
            "Its branch still has commits that were dropped from the work that it builds on, so their changes could "
            f"land as its own: {listed(submission.dropped, 3)}. Have the branch rebased without them."
        )
        yield CardWarning("dropped_commits", text, holds=True)
