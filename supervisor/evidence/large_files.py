"""New files that are too large to belong in a repository's history."""

from collections.abc import Iterator

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.submission import Seen, Sighting, Submission
from supervisor.workspace.objects import Window

LARGE_BYTES = 5 * 2**20


def find_large(window: Window) -> Iterator[Sighting]:
    if window.kind == "blob" and window.size > LARGE_BYTES:
        yield Sighting(Seen.LARGE_FILE, window.path, name=f"{window.size / 2**20:.1f} MiB", object_id=window.object_id)


def new_large_files(submission: Submission) -> list[Sighting]:
    """A file that the base has, under this name or another, is not new."""
    known = {each for change in submission.changes if change.old for each in (change.path, change.old.blob)}
    known |= submission.renamed
    found = () if submission.rules.is_script else submission.seen(Seen.LARGE_FILE)
    return [each for each in found if known.isdisjoint((each.path, each.object_id))]


def large_files(submission: Submission) -> Iterator[CardWarning]:
    for file in new_large_files(submission):
        who = "It" if submission.is_in_tip(file) else "One of its earlier commits"
        yield CardWarning("large_file", f"{who} adds {file.path}, a file of {file.name}.", holds=True, path=file.path)
