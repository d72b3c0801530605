"""Branches and tags that were deleted or moved, and a checkout that a run has switched. Pure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from loopstate.lifecycle.record import TARGET_MOVED
from supervisor.evidence.outside.finding import MAX_IN_COMMAND, Finding, SavedFile
from supervisor.workspace.git import git_command, listed

CODE = "refs_changed"
BRANCHES, TAGS = "refs/heads/", "refs/tags/"
RUNS_DOMAIN = "meerkat.invalid"  # of the addresses under which runs commit in the user's checkout

# How the reflog's messages begin for everyday work, some of which rewrites commits.
_EVERYDAY = ("commit", "merge", "pull", "rebase", "cherry-pick", "revert", "am")


class Entry(NamedTuple):
    """A line of a reflog."""

    commit: str
    committer: str = ""
    message: str = ""


class Mover(Enum):
    THIS_RUN = auto()
    ORDINARY = auto()  # the user at their everyday work, or another card, which has its own warning
    UNKNOWN = auto()


@dataclass(frozen=True)
class Move:
    ref: str
    old: str
    new: str
    mover: Mover
    is_last: bool = True  # the branch still stands at ``new``
    gained: Sequence[str] = ()
    lost: Sequence[str] = ()


def moves(ref: str, old: str, new: str, reflog: Sequence[Entry], signature: str, *, is_current: bool) -> list[Move]:
    """Split a branch's way from ``old`` to ``new`` by who moved it, and leave out the ordinary stretches."""

    def mover_of(entry: Entry) -> Mover:
        if signature in entry.committer:
            return Mover.THIS_RUN
        is_everyday = entry.message.startswith(_EVERYDAY) or (is_current and entry.message.startswith("reset"))
        return Mover.ORDINARY if is_everyday or entry.committer.endswith(f"@{RUNS_DOMAIN}") else Mover.UNKNOWN

    commits = [entry.commit for entry in reflog]
    entries = list(reversed(reflog[: commits.index(old)] if old in commits else reflog))
    if commits[:1] != [new]:  # the reflog is off, or was deleted
        entries = [Entry(new)]
    found = []
    for mover, stretch in groupby(entries, mover_of):
        end = list(stretch)[-1].commit
        if mover != Mover.ORDINARY and end != old:
            found.append(Move(ref, old, end, mover, is_last=end == new))
        old = end
    return found


def moved(root: Path, move: Move, *, is_current: bool, is_target: bool) -> Finding | None:
    """Name a run's own move, and any other that has cost the branch commits."""
    name, is_own = _short(move.ref), move.mover == Mover.THIS_RUN
    if not (is_own or move.lost):
        return None
    parts = (("gained", move.gained), ("lost", move.lost))
    change = ", and ".join(f"{verb}: {listed(commits, 3)}" for verb, commits in parts if commits)
    what = f"The branch {name} was moved during a run, and {change}."
    if is_own:
        what = f"The card's own run moved {name}, and nobody has accepted it. The branch {change}."
    old, new = move.old[:12], move.new[:12]
    if not move.is_last and move.lost:
        way_back = git_command(root, "branch", f"{name}-{old}", old)
    elif not move.is_last:
        revert = git_command(root, "revert", "--no-edit", "--mainline=1", "--first-parent", f"{old}..{new}")
        way_back = f"{git_command(root, 'switch', name)} && {revert}"
    elif is_current and not move.gained:
        way_back = git_command(root, "merge", "--ff-only", old)
    else:
        # Unlike a reset, this refuses if the branch has moved on, and keeps edits of the user's that the run committed.
        way_back = git_command(root, "update-ref", move.ref, old, new)
        what += " Going back leaves those changes staged in your checkout." if is_current else ""
    code = TARGET_MOVED if is_own and is_target else CODE
    return Finding(code, what, way_back, holds=is_own, path=move.ref, commits=(move.old,) if move.lost else ())


def gone(
    root: Path, before: Mapping[str, str], after: Mapping[str, str], harmless: Collection[str], saved: Path
) -> list[Finding]:
    """Name the deleted branches, and the deleted or moved tags. A ref whose commit has a new name was renamed.

    ``harmless`` has the branches that are known to be renamed or merged.
    """
    named_anew = {(ref.split("/")[1], commit) for ref, commit in after.items() if ref not in before}
    lost = {
        ref: commit
        for ref, commit in before.items()
        if (ref not in after and ref not in harmless and (ref.split("/")[1], commit) not in named_anew)
        or (ref.startswith(TAGS) and after.get(ref, commit) != commit)
    }
    if len(lost) > MAX_IN_COMMAND:
        what = f"Branches or tags were deleted or moved during a run: {listed([*map(_short, lost)])}."
        file, orders = saved / "refs", "".join(f"update {ref} {commit}\n" for ref, commit in lost.items())
        way_back = f"{git_command(root, 'update-ref', '--stdin')} < {quote(str(file))}"
        return [Finding(CODE, what, way_back, commits=tuple(lost.values()), files={str(file): SavedFile(orders)})]
    return [
        Finding(
            CODE,
            f"The {'tag' if ref.startswith(TAGS) else 'branch'} {_short(ref)}, which stood at {commit[:10]}, "
            f"was {'moved' if ref in after else 'deleted'} during a run.",
            git_command(root, "update-ref", ref, commit[:12], after.get(ref, "")[:12]),
            path=ref,
            commits=(commit,),
        )
        for ref, commit in lost.items()
    ]


def switched(root: Path, old: str, new: str, reflog: Sequence[Entry], signature: str) -> list[Finding]:
    """Name a run's own switch of the checkout. ``old`` and ``new`` are branches, or commits if HEAD is detached."""
    last = next((each for each in reflog if each.message.startswith("checkout") or not new.startswith(BRANCHES)), None)
    if not (old and last and signature in last.committer):
        return []
    way_back = git_command(root, "switch", *(() if old.startswith(BRANCHES) else ("--detach",)), _short(old))
    what = f"The card's own run switched your checkout from {_short(old)} to {_short(new)}."
    return [Finding(CODE, what, way_back, holds=True)]


def _short(ref: str) -> str:
    return ref.split("/", 2)[-1]
