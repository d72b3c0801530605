"""Symbolic links that point out of the repository."""

import posixpath
from collections.abc import Iterator

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.submission import Seen, Sighting, Submission
from supervisor.workspace.git import LINK_MODE
from supervisor.workspace.patch import FileChange, LineKind


def escapes(path: str, target: str) -> bool:
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    return reached.split("/")[0] in ("", "..", ".git")


def find_links(file: FileChange) -> Iterator[Sighting]:
    for line in file.lines(LineKind.ADDED) if file.new_mode == LINK_MODE else ():
        if escapes(file.path, line.text):
            yield Sighting(Seen.ESCAPING_LINK, file.path, name=line.text)


def escaping_links(submission: Submission) -> Iterator[CardWarning]:
    for link in submission.seen(Seen.ESCAPING_LINK):
        text = f"{link.path} is a link to {link.name}, which is outside the repository."
        yield CardWarning("escaping_link", text, holds=True, path=link.path)
