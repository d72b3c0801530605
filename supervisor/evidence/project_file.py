"""Changes to ``meerkat.toml``, which decides how all later cards are checked."""

from collections.abc import Iterator

from loopstate.lifecycle.record import PROJECT_FILE, CardWarning
from supervisor.evidence.submission import Submission
from supervisor.foundation.project_file import FILE_NAME


def project_file(submission: Submission) -> Iterator[CardWarning]:
    for path, _, _ in submission.changes:
        if path.rpartition("/")[2].casefold() == FILE_NAME:
            yield changes_project_file(path)


def changes_project_file(path: str) -> CardWarning:
    text = f"It changes {path}, which says how later cards are set up and checked."
    return CardWarning(PROJECT_FILE, text, holds=True, path=path)
