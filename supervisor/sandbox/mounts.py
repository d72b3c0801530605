"""What a confined run sees of the disk, as a list of mounts over a system that is read only."""

import os
from collections.abc import Iterable
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from supervisor.workspace.worktrees.worktree import delete_path

INSIDE = Path("/run/meerkat")  # where a run finds the files that we give it


class How(Enum):
    HIDDEN = auto()  # an empty folder of the run's own
    READ = auto()
    WRITE = auto()


class Mount(NamedTuple):
    how: How
    path: Path  # inside
    source: Path  # outside

    @property
    def shows_itself(self) -> bool:
        """Whether the run finds there what the user finds there."""
        return self.how != How.HIDDEN and Path(os.path.realpath(self.path)) == self.source


def hide(path: Path) -> Mount:
    return Mount(How.HIDDEN, path, path)


def read(path: Path, source: Path | None = None) -> Mount:
    return Mount(How.READ, path, Path(os.path.realpath(source or path)))


def write(path: Path, source: Path | None = None) -> Mount:
    return Mount(How.WRITE, path, Path(os.path.realpath(source or path)))


def arrange(wanted: Iterable[Mount]) -> list[Mount]:
    """Order the mounts so that a deeper one wins, and at the same path a later one. Drop those that change nothing."""
    wanted = list(wanted)
    masks = {Path(os.path.realpath(each.path)) for each in wanted if not each.shows_itself or each.how == How.HIDDEN}
    placed = {path: each._replace(path=path) for each in wanted if (path := _inside(each.path, masks))}
    kept: dict[Path, Mount] = {}
    for path in sorted(placed, key=lambda each: len(each.parts)):
        mount, above = placed[path], next((kept[parent] for parent in path.parents if parent in kept), None)
        is_visible = above is None or above.shows_itself
        if mount.how == How.HIDDEN and not is_visible:
            continue
        if mount.how == How.READ and mount.shows_itself and is_visible and (above is None or above.how == How.READ):
            continue
        kept[path] = mount
    return list(kept.values())


def _inside(path: Path, masks: set[Path]) -> Path:
    """Where a path leads inside. A link is followed only if the run can see that link."""
    reached = Path(path.anchor)
    for index, name in enumerate(path.parts[1:], 1):
        if reached in masks:
            return reached.joinpath(*path.parts[index:])
        reached = Path(os.path.realpath(reached / name))
    return reached


def clear_way(mounts: Iterable[Mount], ours: Path) -> None:
    """Remove the links that an earlier run has left in our folders where a mount is to go.

    Bubblewrap would follow one while it makes the mount point, at which time it still sees the whole disk.
    """
    by_path = {each.path: each for each in mounts}
    for mount in by_path.values():
        above = next((by_path[parent] for parent in mount.path.parents if parent in by_path), None)
        if above and above.how == How.WRITE and above.source.is_relative_to(ours):
            place = above.source
            for name in mount.path.relative_to(above.path).parts:
                place /= name
                wants_folder = place != above.source / mount.path.relative_to(above.path) or mount.source.is_dir()
                if place.is_symlink() or (place.exists() and place.is_dir() != wants_folder):
                    delete_path(place)
