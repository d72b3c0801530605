"""Rework that leaves the conflict for which it was sent back."""

from collections.abc import Iterator

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.submission import Submission
from supervisor.workspace.git import listed


def unresolved_conflict(submission: Submission) -> Iterator[CardWarning]:
    touched = {change.path for change in submission.rework or ()}
    if paths := [path for path in submission.conflicts if path not in touched]:
        text = f"The work was sent back for a conflict in {listed(paths)}, and has left that conflict as it was."
        yield CardWarning("unresolved_conflict", text, holds=True, path=paths[0])
