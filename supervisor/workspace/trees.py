"""The files of commits, read and combined without a checkout."""

import os
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from supervisor.workspace.git import WorkspaceError, file_errors, git, records, try_git
from supervisor.workspace.repository import FALLBACK_IDENTITY

MAX_LISTING_BYTES = 8 * 2**20  # about 50,000 changed files
MAX_FILE_BYTES = 2**20

_IDENTITY = {
    f"GIT_{role}_{part.upper()}": value for role in ("AUTHOR", "COMMITTER") for part, value in FALLBACK_IDENTITY.items()
}


class TooLarge(WorkspaceError):
    pass


class Entry(NamedTuple):
    mode: str
    blob: str


class ChangedFile(NamedTuple):
    """A file that was moved is two of these: one that is gone, and one that is new."""

    path: str
    old: Entry | None
    new: Entry | None


async def listing(root: Path, *args: str) -> str:
    """The output of a git that lists files or objects. Raise if there are too many to hold."""
    answer = await git(root, *args, max_bytes=MAX_LISTING_BYTES)
    if len(os.fsencode(answer)) >= MAX_LISTING_BYTES - 1:
        raise TooLarge(f"The list of its files is longer than the limit of {MAX_LISTING_BYTES >> 20} MiB.")
    return answer


async def changed_files(root: Path, start: str, tip: str) -> list[ChangedFile]:
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none", "--end-of-options")
    fields, changes = records(await listing(root, "diff-tree", *options, start, tip, "--")), []
    for summary, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = summary.removeprefix(":").split()
        old, new = (Entry(*entry) if int(entry[0]) else None for entry in ((old_mode, old_blob), (new_mode, new_blob)))
        changes.append(ChangedFile(path, old, new))
    return changes


async def paths_in(root: Path, commit: str) -> list[str]:
    return records(await listing(root, "ls-tree", "-r", "-z", "--name-only", commit))


async def read_file(root: Path, commit: str, path: str) -> str | None:
    """The start of a file, or None if the commit has no such file. Every byte survives ``write_blob``."""
    answer = await try_git(root, "cat-file", "blob", f"{commit}:{path}", max_bytes=MAX_FILE_BYTES)
    return os.fsdecode(answer.raw) if answer.ok else None


async def found_in(root: Path, commit: str, texts: Collection[str]) -> set[str]:
    """Those of the texts, each of one line, that some file of the commit holds. None goes on a command line."""
    found: set[str] = set()
    while wanted := set(texts) - found:
        plain = ("--no-color", "--no-line-number", "--no-column", "--no-textconv", "--text", "-h", "--only-matching")
        search = ("grep", *plain, "--fixed-strings", "-f", "-", commit, "--")
        answer = await try_git(root, *search, stdin="\n".join(wanted) + "\n", max_bytes=MAX_FILE_BYTES)
        if answer.exit_code > 1:
            raise WorkspaceError(f"Cannot search {commit} in {root}: {answer.complaint}")
        hits = {text for text in wanted if text in answer.output}
        found |= hits
        if not hits or len(answer.raw) < MAX_FILE_BYTES:  # otherwise one common text may have crowded out the rest
            break
    return found


async def write_blob(root: Path, text: str) -> str:
    return await git(root, "hash-object", "-w", "--no-filters", "--stdin", stdin=text)


async def commit_with(root: Path, parent: str, entries: Mapping[str, Entry | None], message: str) -> str:
    """Make a commit, on no branch, that differs from ``parent`` in these files. None removes a file."""
    gone = Entry("0", "0" * len(parent))
    ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
    lines = "".join(f"{' '.join(entry or gone)}\t{path}\0" for path, entry in ordered)
    with file_errors("Cannot make a temporary folder"), tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index", **_IDENTITY}
        whole = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
        await git(root, *whole, "read-tree", parent, env=env)
        await git(root, *whole, "update-index", "-z", "--index-info", env=env, stdin=lines)
        tree = await git(root, *whole, "write-tree", env=env)
    return await git(root, "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree, env=_IDENTITY)
