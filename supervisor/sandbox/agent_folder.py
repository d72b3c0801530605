"""An agent's own folder, as a confined run of that agent sees it.

The folder itself is writable, since a login is refreshed by replacing its file, and a refreshed token that was not kept
would log the user out. All else in it is read only, a copy, or the card's or the run's own. So nothing that the run
writes there makes the user's agent run code later, and no other project's conversation can be read.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from loopstate.files import PRIVATE_FILE, PRIVATE_FOLDER, read_json_object, write_atomic
from supervisor.agents.kind import OwnFiles
from supervisor.sandbox.mounts import Mount, hide, read, write
from supervisor.sandbox.place import Pending
from supervisor.workspace.worktrees.worktree import delete_path

MOST_COPIED_FILES = 50
MOST_COPIED_BYTES = 256 * 1024


def agent_mounts(files: OwnFiles, private: Path, copies: Path, links: Mapping[str, str | None]) -> Iterator[Mount]:
    """``private`` lasts for the card, and ``copies`` for the run.

    ``links`` is what ``unguarded`` has returned. Any other link may be a run's, and is not followed.
    """
    folder = files.folder
    _make_placeholders(files)
    private.mkdir(parents=True, exist_ok=True)
    copies.mkdir()
    yield write(folder)
    for name in sorted(os.listdir(folder)):
        path, own = folder / name, copies / name
        if name in files.scratch and not path.is_symlink():
            yield hide(path)
        elif name in files.private or name in files.scratch:
            (private / name).mkdir(exist_ok=True)
            yield write(path, private / name)
        elif target := links.get(str(path)):
            yield from _linked(Path(os.path.normpath(folder / target)))
        elif path.is_symlink() or _matches(name, files.login):
            continue
        elif _matches(name, files.hidden) and path.is_file():
            own.write_bytes(b"")
            yield write(path, own)
        elif name in files.copied and path.is_file():
            _copy(path, own, files.left_out_keys)
            yield write(path, own)
        elif f"{name}/" in files.placeholders:
            yield from [hide(path)] if path.is_dir() and not os.listdir(path) else _linked(path)  # hiding is cheaper
        else:
            yield write(path, own) if name not in files.placeholders and _copy_if_small(path, own) else read(path)
    for number, path in enumerate(each for each in files.readable if each.is_dir()):
        # The CLI may add files there, which are thrown away.
        (own := copies / f".readable-{number}").mkdir()
        yield write(path, own)
        yield from (mount for each in sorted(path.iterdir()) for mount in _linked(each))


def _copy_if_small(source: Path, target: Path) -> bool:
    """Each release of a CLI brings files that we do not know, and it fails if it cannot write them."""
    with suppress(OSError):
        inside = [source, *islice(source.rglob("*"), MOST_COPIED_FILES + 1)]
        if len(inside) <= MOST_COPIED_FILES and sum(each.lstat().st_size for each in inside) <= MOST_COPIED_BYTES:
            shutil.copytree(source, target, symlinks=True) if source.is_dir() else shutil.copy2(source, target)
            return True
    return False


def copy_into_home(files: OwnFiles, home: Path, stand_in: Path) -> None:
    """A file that the agent replaces cannot be a mount, so the stand-in gets a copy of it."""
    for name in files.copied:
        if (home / name).is_file() and name.startswith("."):
            delete_path(stand_in / name)
            _copy(home / name, stand_in / name, files.left_out_keys)


def unguarded(files: OwnFiles, live_runs: Iterable[Pending]) -> dict[str, str | None]:
    """What no mount can protect: settings that are links, each with its target, and files that must not be created.

    A live run may have changed one already, so what was noted before that run comes first.
    """
    paths = [files.folder / name for name in (*files.placeholders, *files.never_made)]
    of_live_runs = {path: target for run in live_runs for path, target in run.unguarded.items()}
    found: dict[str, str | None] = {str(path): os.readlink(path) for path in paths if path.is_symlink()}
    found |= {str(path): None for name in files.never_made if not os.path.lexists(path := files.folder / name)}
    return found | {str(path): of_live_runs[str(path)] for path in paths if str(path) in of_live_runs}


def mounted_settings(files: OwnFiles) -> dict[str, int]:
    """Each one's inode. A file that is replaced outside loses its mount, and from then on the run could write it."""
    paths = (files.folder / name for name in (*files.placeholders, *files.never_made))
    return {str(path): path.lstat().st_ino for path in paths if path.is_file() and not path.is_symlink()}


def replaced(before: Mapping[str, int]) -> list[str]:
    return [name for name, inode in before.items() if os.path.lexists(name) and os.lstat(name).st_ino != inode]


def put_back(before: Mapping[str, str | None]) -> list[str]:
    """Undo any change to what ``unguarded`` listed, and return the paths. The new file stays, under another name."""
    changed = []
    for name, target in before.items():
        path = Path(name)
        if (os.readlink(path) if path.is_symlink() else "" if path.exists() else None) != target:
            with suppress(FileNotFoundError):
                path.rename(f"{path}.set-aside-{os.urandom(3).hex()}")
            if target:
                path.symlink_to(target)
            changed.append(name)
    return changed


def _make_placeholders(files: OwnFiles) -> None:
    """A mount protects only what exists."""
    files.folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    for name, text in {**files.placeholders, **{f"{name}/": "" for name in (*files.private, *files.scratch)}}.items():
        with suppress(FileExistsError):
            if name.endswith("/"):
                (files.folder / name).mkdir()
            else:
                with open(files.folder / name, "x", encoding="utf-8") as file:
                    file.write(text)
    for name in (name for name in files.hidden if name.endswith(".jsonl")):  # no other format may be empty
        with suppress(FileExistsError):
            (files.folder / name).touch(PRIVATE_FILE, exist_ok=False)


def _linked(path: Path) -> Iterator[Mount]:
    """Skills and the like are often links into a folder of dotfiles, so what those lead to is shown too."""
    inside = [each for each in path.iterdir() if each.is_symlink()] if path.is_dir() else []
    targets = [Path(os.path.realpath(each)) for each in (path, *inside)]
    return (read(each) for each in (path, *targets) if each.exists())


def _copy(source: Path, target: Path, left_out_keys: tuple[str, ...]) -> None:
    if (settings := read_json_object(source)) is None:
        shutil.copyfile(source, target)
    else:
        write_atomic(
            target, json.dumps({key: settings[key] for key in settings if key not in left_out_keys}), durable=False
        )


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
