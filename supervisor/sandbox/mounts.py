"""What a confined run sees of the disk, as a list of mounts over a system that is read only."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum, auto
from functools import cache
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
    source: Path  # outside. ``arrange`` follows its links


def hide(path: Path) -> Mount:
    return Mount(How.HIDDEN, path, path)


def read(path: Path, source: Path | None = None) -> Mount:
    return Mount(How.READ, path, source or path)


def write(path: Path, source: Path | None = None) -> Mount:
    return Mount(How.WRITE, path, source or path)


def arrange(wanted: Iterable[Mount]) -> list[Mount]:
    """Order the mounts so that a deeper one wins, and at the same path a later one. Drop those that change nothing."""

    @cache
    def real(path: str) -> str:
        """As ``realpath``, but each of the folders that most mounts share is looked at only once."""
        parent, name = os.path.split(path)
        is_plain = name not in ("", ".", "..") and not os.path.islink(path)
        return os.path.join(real(parent), name) if is_plain else os.path.realpath(path)

    def followed(mount: Mount) -> Mount:
        is_right = mount.how == How.HIDDEN or real(str(mount.source)) == str(mount.source)
        return mount if is_right else mount._replace(source=Path(real(str(mount.source))))

    def shows_itself(mount: Mount) -> bool:
        """Whether the run finds there what the user finds there."""
        return mount.how != How.HIDDEN and real(str(mount.path)) == str(mount.source)

    @cache
    def inside(path: str) -> tuple[str, bool]:
        """Where a path leads inside, and whether that is masked. A link is followed only if the run can see it."""
        parent, name = os.path.split(path)
        above, is_masked = inside(parent) if name else (parent, False)
        reached = os.path.join(above, name) if is_masked else real(os.path.join(above, name))
        return reached, is_masked or reached in masks

    wanted = [followed(each) for each in list(wanted)]  # listing them first makes the places that they name
    masks = {real(str(each.path)) for each in wanted if not shows_itself(each)}
    placed = {inside(str(each.path))[0]: each for each in wanted}
    kept: dict[str, Mount] = {}
    for path in sorted(placed):
        mount, above = placed[path], _above(path, kept)
        mount = mount if str(mount.path) == path else mount._replace(path=Path(path))
        is_visible = above is None or shows_itself(above)
        is_read_only = is_visible and (above is None or above.how == How.READ)
        if not (mount.how == How.HIDDEN and not is_visible) and not (
            mount.how == How.READ and is_read_only and shows_itself(mount)
        ):
            kept[path] = mount
    return list(kept.values())


def _above(path: str, mounts: Mapping[str, Mount]) -> Mount | None:
    while (path := path.rpartition("/")[0]) and path not in mounts:
        pass
    return mounts.get(path)


def clear_way(mounts: Iterable[Mount], ours: Iterable[Path]) -> None:
    """See that each mount has its place, and remove any link that an earlier run has left there.

    Bubblewrap would follow one while it makes the mount point, at which time it still sees the whole disk.
    """
    by_path, prefixes = {str(each.path): each for each in mounts}, tuple(f"{os.path.realpath(each)}/" for each in ours)
    for path, mount in by_path.items():
        if (above := _above(path, by_path)) and above.how == How.READ and mount.how == How.WRITE:
            with suppress(OSError):  # such as a cache inside a toolchain, whose place could not be made from inside
                above.source.joinpath(*mount.path.parts[len(above.path.parts) :]).mkdir(parents=True)
        elif above and above.how == How.WRITE and str(above.source).startswith(prefixes):
            place, names = above.source, mount.path.parts[len(above.path.parts) :]
            for depth, name in enumerate(names, 1):
                place /= name
                wants_folder = depth < len(names) or mount.source.is_dir()
                if place.is_symlink() or (place.exists() and place.is_dir() != wants_folder):
                    delete_path(place)
