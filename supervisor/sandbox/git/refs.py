"""A repository's refs, read for every confined run. Git takes a tenth of a second to list 10,000 loose ones."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import anyio

from supervisor.workspace.git import git

SETTLED_NS = 2 * 10**9  # a file that has changed more recently could change again within one tick of its clock

Listing = tuple[Mapping[str, str], tuple[str, ...]]  # refs, and the folders that hold more


async def read_refs(common: Path) -> dict[str, str]:
    """Each ref's object. ``common`` is the repository's git folder."""
    if (common / "reftable").exists():
        return dict(_pairs(await git(common, "--git-dir=.", "for-each-ref", "--format=%(objectname) %(refname)")))
    return await anyio.to_thread.run_sync(read_ref_files, common)


def read_ref_files(common: Path) -> dict[str, str]:
    """Loose refs are read first, as git does, since one may be packed meanwhile."""
    loose: dict[str, str] = {}
    for name in (folders := ["refs"]):
        found, inner = _remembered(_loose, common, name)
        loose |= found
        folders += inner
    refs = {**_remembered(_packed, common, "packed-refs")[0], **loose}
    for name, value in loose.items():
        if not value.isalnum():  # symbolic, such as origin/HEAD, or broken
            del refs[name]
            refs |= {name: target} if (target := refs.get(value.removeprefix("ref: "), "")).isalnum() else {}
    return refs


def as_packed(refs: Mapping[str, str]) -> bytes:
    """The stash is left out, since it holds the user's unfinished work."""
    text = "".join([f"{refs[name]} {name}\n" for name in sorted(refs) if name != "refs/stash"])
    return os.fsencode(f"# pack-refs with: sorted \n{text}" if text.isascii() else text)


def _remembered(read: Callable[[Path, str], Listing], common: Path, name: str) -> Listing:
    """Git replaces a ref's file by renaming, so a folder that has not changed has the same refs."""
    with suppress(FileNotFoundError, NotADirectoryError):
        changed = (common / name).stat().st_ctime_ns
        return _once(read, common, name, changed) if time.time_ns() - changed > SETTLED_NS else read(common, name)
    return {}, ()


@lru_cache(maxsize=128)
def _once(read: Callable[[Path, str], Listing], common: Path, name: str, _changed: int) -> Listing:
    return read(common, name)


def _loose(common: Path, folder: str) -> Listing:
    refs, folders = {}, []
    for entry in os.scandir(common / folder):
        if entry.is_dir():
            folders.append(f"{folder}/{entry.name}")
        elif not entry.name.endswith(".lock") and not entry.name.startswith("."):
            with suppress(FileNotFoundError), open(entry.path, "rb") as file:
                refs[f"{folder}/{entry.name}"] = os.fsdecode(file.read(4096)).strip()
    return refs, tuple(folders)


def _packed(common: Path, name: str) -> Listing:
    return dict(_pairs(os.fsdecode((common / name).read_bytes()))), ()


def _pairs(listing: str) -> list[tuple[str, str]]:
    lines = (line.partition(" ") for line in listing.split("\n"))
    return [(name, value) for value, _, name in lines if name.startswith("refs/")]
