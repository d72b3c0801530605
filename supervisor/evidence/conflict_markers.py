"""Conflict markers. They are never what anyone wants, so they are no warning: the work goes back to its agent."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from supervisor.evidence.submission import Seen, Sighting, Submission, place
from supervisor.workspace.git import listed
from supervisor.workspace.patch import FileChange, LineKind

# The line of equals signs is left out, since it also underlines a heading.
_MARKER = re.compile(r"(<{7}|>{7}) \S")
SIZE_ATTRIBUTE = "conflict-marker-size"  # git's own way to say that a file holds such lines on purpose


def find_markers(file: FileChange) -> Iterator[Sighting]:
    for hunk in (hunk for hunk in file.hunks if "<" * 7 in hunk.body or ">" * 7 in hunk.body):
        for line in hunk.lines():
            if _MARKER.match(line.text):
                what = Seen.MARKER_ADDED if line.kind == LineKind.ADDED else Seen.MARKER_REMOVED
                yield Sighting(what, file.path, line.new or line.old)


def new_markers(submission: Submission) -> list[Sighting]:
    """The first in each file that has more of them than before."""
    added, removed = submission.seen(Seen.MARKER_ADDED), submission.seen(Seen.MARKER_REMOVED)
    gained = Counter(each.path for each in added) - Counter(each.path for each in removed)
    return sorted({each.path: each for each in reversed(added) if gained[each.path]}.values(), key=place)


def ask_to_resolve(markers: Sequence[Sighting]) -> str:
    return (
        f"The work has conflict markers in {listed([*map(place, markers)])}. Resolve the conflict. If a file is meant "
        f"to hold such lines, give it the attribute `{SIZE_ATTRIBUTE}=32` in .gitattributes."
    )
