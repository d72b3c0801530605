"""Moving a checkout to another commit so that a move that is cut off can be undone.

Git writes the files, then the index, then the ref. If it stops in between, its files look like the user's own edits.
So a record of the move stays in the checkout's git directory until the move is either complete or undone.
"""

import os
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import anyio

from loopstate.files import read_json_object, write_json
from supervisor.workspace.git import (
    SUBMODULE_MODE,
    THIS_CHECKOUT,
    Answer,
    GitInterrupted,
    WorkspaceError,
    file_errors,
    git,
    records,
    try_git,
)
from supervisor.workspace.locks import GitDirs, clear_after_cut_off_writes, exclusively

FORMAT_VERSION = 1
RECORD = "meerkat-move.json"
SPARE_ROOM = 2**20

_BLOCK = 4096
_SECTOR = 512
_ABSENT = "000000"


@dataclass(frozen=True)
class _Move:
    old: str
    new: str
    stamps: dict[str, list[int] | None]
    """The stamp of each file that the move changes, as it was before. Files that the user had staged are left out."""


@dataclass(frozen=True)
class _Change:
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


async def move_checkout(checkout: Path, commit: str, *command: str, env: Mapping[str, str] | None = None) -> Answer:
    """Run a git ``command`` that moves the checkout to ``commit``. If it fails, put back what it has changed."""
    async with _turn(checkout) as record:
        await _undo(checkout, record)
        old, new = (await _git(checkout, "rev-parse", "HEAD", f"{commit}^{{commit}}")).split()
        changes, staged = await _changes(checkout, "diff-tree", old, new), await _staged(checkout, old)
        await _check_room(checkout, record.with_name("index"), changes)
        stamps = {path: _stamp(checkout, path) for path in changes if path not in staged}
        write_json(record, {"version": FORMAT_VERSION, **asdict(_Move(old, new, stamps))})
        with anyio.CancelScope(shield=True):
            try:
                answer = await try_git(checkout, *THIS_CHECKOUT, *command, env=env)
            except GitInterrupted:
                if await _git(checkout, "rev-parse", "HEAD") != new:
                    raise
                answer = Answer(0, "", "")
            finally:
                await _undo(checkout, record)
    return answer


async def undo_cut_off_move(checkout: Path) -> None:
    """Put back what a move that was cut off has changed. If there was none, no git is started."""
    if (dirs := GitDirs.of(checkout)) and (dirs.own / RECORD).exists():
        async with _turn(checkout) as record:
            await _undo(checkout, record)


@asynccontextmanager
async def _turn(checkout: Path) -> AsyncIterator[Path]:
    """Wait until no other move is under way in the checkout, and yield the path of its record."""
    with file_errors(f"Cannot update {checkout}"):
        dirs = GitDirs.at(checkout / ".git")
        async with exclusively(dirs.own / "meerkat-move.flock"):
            await clear_after_cut_off_writes(dirs.common)
            yield dirs.own / RECORD


async def _check_room(checkout: Path, index: Path, changes: Mapping[str, _Change]) -> None:
    blobs = [change.new_blob for change in changes.values() if change.new_mode not in (_ABSENT, SUBMODULE_MODE)]
    sizes = await _git(checkout, "cat-file", "--batch-check=%(objectsize)", stdin="".join(f"{b}\n" for b in blobs))
    needed = SPARE_ROOM + sum(int(size) + _BLOCK for size in sizes.split("\n") if size.isdigit())
    needed += index.stat().st_size if index.exists() else 0
    if (free := shutil.disk_usage(checkout).free) < needed:
        raise GitInterrupted(
            f"No space left on device: updating {checkout} needs {needed / 2**20:.1f} MiB, and {free / 2**20:.1f} MiB "
            "is free. Nothing there was changed. Make room on that disk."
        )


async def _undo(checkout: Path, record: Path) -> None:
    """Put the index, then the files, back in step with HEAD. This too may be cut off, and can then be repeated."""
    if not (facts := read_json_object(record)):
        return
    if facts.pop("version", None) != FORMAT_VERSION:
        raise WorkspaceError(f"{record} was written by a newer Meerkat. Upgrade Meerkat.")
    move = _Move(**facts)
    if await _git(checkout, "rev-parse", "HEAD") != move.new:
        changes = await _changes(checkout, "diff-tree", move.old, move.new)
        committed, staged = await _changes(checkout, "diff-tree", move.old, "HEAD"), await _staged(checkout, move.old)
        # What the user has committed or staged since is theirs.
        paths = [
            path for path in move.stamps if path not in committed and staged.get(path, changes[path]) == changes[path]
        ]
        if ours := [path for path in paths if path in staged]:
            from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
            await _git(checkout, "reset", "--quiet", *from_input, "HEAD", stdin="\0".join(ours))
        await _undo_files(checkout, move, {path: changes[path] for path in paths})
    record.unlink()


async def _undo_files(checkout: Path, move: _Move, changes: Mapping[str, _Change]) -> None:
    ours, is_reached = [], True
    for path, change in changes.items():
        before, now = move.stamps[path], _stamp(checkout, path)
        if now == before:
            # Git deletes first, and then writes in the order of the paths, so it has written nothing after this file.
            is_reached &= before is None or change.new_mode == _ABSENT
        elif now is None:
            ours += [path] if is_reached or change.new_mode == _ABSENT else []
        elif await _is_gits_writing(checkout, path, move, is_reached):
            ours.append(path)
    for path in ours:
        if _stamp(checkout, path):
            (checkout / path).unlink()
            with suppress(OSError):
                os.removedirs((checkout / path).parent)
    if wanted := [p for p in ours if move.stamps[p] and changes[p].old_mode != _ABSENT and _make_way(checkout, p)]:
        await _git(checkout, "checkout-index", "--index", "-z", "--stdin", stdin="\0".join(wanted))


async def _is_gits_writing(checkout: Path, path: str, move: _Move, may_be_partial: bool) -> bool:
    """Whether the file holds what the move, or an earlier try to undo it, writes there, or the beginning of that."""
    file = checkout / path
    with BytesIO(os.fsencode(os.readlink(file))) if file.is_symlink() else file.open("rb") as found:
        size = found.seek(0, os.SEEK_END)
        found.seek(max(0, size - 1))
        # A write stops at the end of a sector. A file that ends elsewhere, with a whole line, was cut by a person.
        may_be_partial &= size % _SECTOR == 0 or found.read(1) != b"\n"
        for commit in (move.new, move.old):
            if await _is_copy(checkout, f"{commit}:{path}", found, may_be_partial):
                return True
    return False


async def _is_copy(checkout: Path, blob: str, found: BinaryIO, may_be_partial: bool) -> bool:
    """Whether ``found`` holds the blob as git checks it out. The two are compared piece by piece."""
    is_same = True

    def compare(chunk: bytes) -> None:
        nonlocal is_same
        part = found.read(len(chunk))
        is_same &= chunk.startswith(part) if may_be_partial else chunk == part

    found.seek(0)
    answer = await try_git(checkout, *THIS_CHECKOUT, "cat-file", "--filters", blob, on_output=compare)
    return answer.ok and is_same and not found.read(1)


def _make_way(checkout: Path, path: str) -> bool:
    """Remove empty folders at ``path``, and return whether a file can be put there without replacing anything."""
    if any(_stamp(checkout, str(parent)) for parent in Path(path).parents):
        return False
    for folder, _, _ in os.walk(checkout / path, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)
    return not os.path.lexists(checkout / path)


def _stamp(checkout: Path, path: str) -> list[int] | None:
    """Return numbers that change whenever the file or link is written, or None if there is none at ``path``."""
    file = checkout / path
    if any((checkout / parent).is_symlink() for parent in Path(path).parents[:-1]):
        return None
    if not (file.is_symlink() or file.is_file()):
        return None
    stat = file.lstat()
    return [stat.st_ino, stat.st_size, stat.st_ctime_ns]


async def _staged(checkout: Path, commit: str) -> dict[str, _Change]:
    return await _changes(checkout, "diff-index", "--cached", commit)


async def _changes(checkout: Path, verb: str, *between: str) -> dict[str, _Change]:
    fields = records(await _git(checkout, verb, "-r", "-z", "--no-renames", "--ignore-submodules=none", *between, "--"))
    return {path: _Change(*row[1:].split()[:4]) for row, path in zip(fields[::2], fields[1::2], strict=True)}


async def _git(checkout: Path, *args: str, stdin: str = "") -> str:
    return await git(checkout, *THIS_CHECKOUT, *args, stdin=stdin)
