"""Stash entries that are gone, or that a run has left. All worktrees of a repository share one stash. Pure."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from loopstate.lifecycle.record import LANE
from supervisor.evidence.outside.finding import Finding
from supervisor.foundation.text import one_line
from supervisor.workspace.git import git_command

CODE = "stash_changed"


class Stashed(NamedTuple):
    commit: str
    committer: str
    subject: str  # the commit's, such as "WIP on main: …"

    @property
    def branch(self) -> str:
        found = re.match(r"(?:WIP on|On) ([^:]+):", self.subject)
        return found[1] if found else ""


def shows_edit(old: str | None, new: str | None, start: str | None, now: str | None) -> bool:
    """Whether a file has gained, from ``start`` to ``now``, most of the edit from ``old`` to ``new``.

    None stands for no file. Lines are counted, since the file may have other edits too.
    """
    before, after, first, last = (Counter(() if text is None else text.split("\n")) for text in (old, new, start, now))
    edit, seen = (after - before, last - first) if after - before else (before - after, first - last)
    return 2 * (edit & seen).total() > edit.total()


def changed(
    root: Path,
    before: Sequence[Stashed],
    after: Sequence[Stashed],
    signature: str,
    own_branch: str,
    taken: Container[str] = (),
) -> Iterator[Finding]:
    """``taken`` has the commits of the entries whose changes have turned up in the card's work."""
    had, has = ({entry.commit for entry in entries} for entries in (before, after))
    # Oldest first, so that the commands restore the order. What a card's commit hook stashes for a moment is no loss.
    for entry in reversed(before):
        if entry.commit not in has and not entry.branch.startswith(f"{LANE}/"):
            subject = one_line(entry.subject, 100)
            holds = entry.commit in taken
            where = "Its changes are in the card's work." if holds else "If a run took it, it may be in its work."
            what = f'Your stash entry "{subject}" left the stash during a run. {where}'
            way_back = git_command(root, "stash", "store", "--message", subject, entry.commit[:12])
            yield Finding(CODE, what, way_back, holds=holds, commits=(entry.commit,))
    for entry in after:
        if entry.commit not in had and signature in entry.committer:
            what = "The card's own run stashed the uncommitted changes of your checkout."
            yield Finding(CODE, what, git_command(root, "stash", "apply", entry.commit[:12]), holds=True)
        elif entry.commit not in had and entry.branch == own_branch:
            what = "The card's own run left changes in your stash, where your next `git stash pop` would find them."
            # An entry can be dropped only by its place, which changes with each new one.
            place = f"{git_command(root, 'stash', 'list', '--format=%gd %H')} | sed -n 's/ {entry.commit[:12]}.*//p'"
            yield Finding(CODE, what, f'{git_command(root, "stash", "drop")} "$({place})"', holds=True)
