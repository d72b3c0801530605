"""Files that the work wrote, and that will not land."""

from collections.abc import Iterator, Sequence

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.submission import Submission
from supervisor.workspace.git import listed

IGNORED_FILES = "ignored_files"


def ignored_files(submission: Submission) -> Iterator[CardWarning]:
    if paths := submission.ignored_files:
        yield CardWarning(IGNORED_FILES, describe_ignored(paths), path=paths[0])


def describe_ignored(paths: Sequence[str]) -> str:
    return f"These were written but not committed, since git ignores them: {listed(paths)}."
