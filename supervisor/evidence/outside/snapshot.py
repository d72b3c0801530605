"""Reading the user's side, and the file in which a reading outlasts the supervisor."""

import json
import os
import stat
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from loopstate.files import PRIVATE_FOLDER, read_json_object, write_atomic
from loopstate.lifecycle.record import LANE
from supervisor.evidence.outside.finding import SavedFile
from supervisor.evidence.outside.refs import BRANCHES, TAGS
from supervisor.evidence.outside.stash import Stashed
from supervisor.foundation.brief import PROCESS_DIR
from supervisor.foundation.errors import ConfigError
from supervisor.workspace.git import THIS_CHECKOUT, WorkspaceError, git, records, try_git
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.repository import WORKTREES

FORMAT_VERSION = 1
MAX_FILES = 200_000
MAX_REFS = 100_000
MAX_SAVED_BYTES = 16 * 2**20  # of one hook or configuration file
TIMEOUT = 60
STASH = "refs/stash"
REFS, CONFIG, HOOKS, FILES = "your branches, tags and stash", "git's configuration", "git's hooks", "your files"
WALK_REFLOG = ("log", "--walk-reflogs", "--no-show-signature", "--no-notes", "-z")

_OURS = (PROCESS_DIR, WORKTREES)
# A plain folder has no ignore rules, and tools fill and empty these by themselves.
_SKIPPED = {*_OURS, ".git", "node_modules", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


@dataclass
class Snapshot:
    head: str = ""  # the branch that is checked out, or the commit if there is none
    refs: dict[str, str] = field(default_factory=dict)
    stash: list[Stashed] = field(default_factory=list)
    config: dict[str, SavedFile | None] = field(default_factory=dict)  # by path
    hooks: dict[str, SavedFile] = field(default_factory=dict)  # by name
    files: dict[str, str] = field(default_factory=dict)  # each path's fingerprint, which a rename keeps
    untracked: list[str] = field(default_factory=list)
    unseen: dict[str, str] = field(default_factory=dict)  # each part that could not be read, with the reason

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        """Note a failure, so that the other parts are still compared."""
        try:
            yield
        except (WorkspaceError, ConfigError, OSError) as error:
            self.unseen[part] = str(error).partition("\n")[0]

    def save(self, file: Path, *, durable: bool) -> None:
        file.parent.mkdir(PRIVATE_FOLDER, exist_ok=True)
        write_atomic(file, json.dumps({"version": FORMAT_VERSION, **vars(self)}, default=vars), durable=durable)

    @classmethod
    def load(cls, file: Path) -> "Snapshot | None":
        fields = read_json_object(file) or {}
        with suppress(KeyError, TypeError, AttributeError):
            if fields.pop("version") == FORMAT_VERSION:
                for part in ("config", "hooks"):
                    fields[part] = {name: each and SavedFile(**each) for name, each in fields[part].items()}
                fields["stash"] = [Stashed(*each) for each in fields["stash"]]
                return cls(**fields)
        return None


async def users_git(root: Path, *args: str, stdin: str = "") -> str:
    """Naming the work tree keeps git working after a run has set ``core.bare`` or ``core.worktree``."""
    return await git(root, *THIS_CHECKOUT, *args, stdin=stdin, timeout=TIMEOUT)


def of_folder(folder: Path) -> Snapshot:
    """List a plain folder. This blocks."""
    seen, pending = Snapshot(), [""]
    with seen.reading(FILES):
        while pending:
            inside = pending.pop()
            with suppress(FileNotFoundError, PermissionError), os.scandir(folder / inside) as entries:
                for entry in (each for each in entries if each.name not in _SKIPPED):
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{inside}{entry.name}/")
                    elif fingerprint := _fingerprint(entry.path):
                        seen.files[inside + entry.name] = fingerprint
                    _check_limit(len(seen.files), MAX_FILES, "files")
    return seen


async def of_repository(root: Path, config_files: Iterable[str], users_refs: Container[str] = ()) -> Snapshot:
    """Read all but the checkout's files. It takes one git, and one more if there is a stash.

    A branch that a card has checked out is the card's, unless it is known to be among ``users_refs``.
    """
    seen = Snapshot()
    await anyio.to_thread.run_sync(_read_settings, seen, root, config_files)
    with seen.reading(REFS):
        form = "--format=%(refname)%00%(objectname)%00%(HEAD)%00%(worktreepath)%00"
        text = await users_git(root, "for-each-ref", f"--count={MAX_REFS + 1}", form, BRANCHES, TAGS, STASH)
        rows = [row.split("\0") for row in f"{text}\n".split("\0\n") if row.strip()]
        _check_limit(len(rows), MAX_REFS, "branches and tags")
        for ref, commit, mark, checkout in rows:
            seen.head = ref if mark == "*" else seen.head
            is_cards = ref.startswith(f"{BRANCHES}{LANE}/") or checkout.startswith(f"{root / WORKTREES}/")
            if ref in users_refs or not is_cards:
                seen.refs[ref] = commit
        if seen.refs.pop(STASH, None):
            entries = records(await users_git(root, *WALK_REFLOG, "--format=%H%n%gn %ge%n%s", STASH, "--"))
            seen.stash = [Stashed(*entry.split("\n", 2)) for entry in entries]
        if not seen.head:
            seen.head = (await try_git(root, *THIS_CHECKOUT, "rev-parse", "--quiet", "--verify", "HEAD")).output
    return seen


async def add_files(seen: Snapshot, root: Path) -> set[str]:
    """Note the files that git tracks or does not ignore. Return those that the index expects in the checkout."""
    entries = records(await users_git(root, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"))
    # "S" marks a file that a sparse checkout leaves out, and "?" an untracked one.
    tags = {each[2:]: each[0] for each in entries if each[0] != "S"}
    _check_limit(len(tags), MAX_FILES, "files")
    seen.files = await anyio.to_thread.run_sync(fingerprints, root, tags)
    seen.untracked = [path for path, tag in tags.items() if tag == "?"]
    return tags.keys() - seen.untracked


def config_files(root: Path, env: Mapping[str, str]) -> list[str]:
    """The files that ``git config`` writes to, in the checkout or with ``--global``."""
    dirs, home = GitDirs.at(root / ".git"), Path(env.get("HOME") or Path.home())
    usual = [home / ".gitconfig", Path(env.get("XDG_CONFIG_HOME") or home / ".config", "git/config")]
    users = [env["GIT_CONFIG_GLOBAL"]] if env.get("GIT_CONFIG_GLOBAL") else usual
    return [str(path) for path in (dirs.common / "config", dirs.own / "config.worktree", *users)]


def hooks_folder(root: Path) -> Path:
    return GitDirs.at(root / ".git").common / "hooks"


def fingerprints(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """The fingerprint of each of the paths that exists and is not Meerkat's own. This blocks."""
    users = (path for path in paths if not any(part in _OURS for part in path.split("/")))
    return {path: fingerprint for path in users if (fingerprint := _fingerprint(f"{root}/{path}"))}


def _fingerprint(path: str) -> str | None:
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    return f"{found.st_ino:x}.{found.st_mtime_ns:x}"  # a new file may be given the inode of a deleted one


def _read_settings(seen: Snapshot, root: Path, config_files: Iterable[str]) -> None:
    with seen.reading(CONFIG):
        seen.config = {path: _read(Path(path).resolve()) for path in config_files}
    with seen.reading(HOOKS), suppress(FileNotFoundError):
        paths = [path for path in hooks_folder(root).iterdir() if path.suffix != ".sample"]
        seen.hooks = {path.name: file for path in paths if (file := _read(path))}


def _read(path: Path) -> SavedFile | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        found = path.lstat()
        if stat.S_ISLNK(found.st_mode):
            return SavedFile("", link=os.readlink(path))
        if stat.S_ISREG(found.st_mode):
            _check_limit(found.st_size, MAX_SAVED_BYTES, f"bytes in {path}")
            return SavedFile(os.fsdecode(path.read_bytes()), stat.S_IMODE(found.st_mode), written_at=found.st_mtime_ns)
    return None


def _check_limit(number: int, limit: int, what: str) -> None:
    if number > limit:
        raise WorkspaceError(f"There are more than {limit:,} {what}.")
