"""Questions about a user's repository. Nothing here writes to it."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from supervisor.workspace.git import THIS_CHECKOUT, WorkspaceError, ask_git, git, records, try_git
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.worktrees import submodules

WORKTREES = ".worktrees"
MEASURING_TIMEOUT = 10
OLDEST_GIT = (2, 31)

FALLBACK_IDENTITY = {"name": "Meerkat", "email": "meerkat@localhost"}
_UNFINISHED_FILES = {"rebase-merge": "rebase", "rebase-apply": "rebase", "MERGE_HEAD": "merge", "BISECT_LOG": "bisect"}
# These are refs, and so are no files in a repository that keeps its refs in a reftable.
_UNFINISHED_REFS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}

_recent_gits: set[str | None] = set()


@dataclass(frozen=True)
class DiffSize:
    files: int
    added: int
    removed: int


async def check_git_version() -> None:
    """Raise if git is too old. A git that has passed is not asked again."""
    if (program := shutil.which("git")) in _recent_gits:
        return
    found = re.search(r"(\d+)\.(\d+)\S*", await git(Path("/"), "--version"))
    if found and (int(found[1]), int(found[2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        raise WorkspaceError(
            f"Meerkat needs git {oldest} or newer, and {program} is {found[0]}. Put a newer git first on PATH.",
            code="GIT_TOO_OLD",
            remedy=f"install git {oldest} or newer, then: meerkat service install",
        )
    _recent_gits.add(program)


def real_path(path: Path) -> Path:
    """Resolve ``path``, and spell it as the disk does. On macOS it may have been typed in another letter case."""
    top, *names = Path(os.path.realpath(path)).parts
    real = Path(top)
    for name in names:
        spelled = name
        with suppress(OSError):
            # A file system that tells letter cases apart spares us the listing.
            if (real / name.swapcase()).samefile(real / name) and name not in (entries := os.listdir(real)):
                same = os.stat(real / name)
                spelled = next((each for each in entries if os.path.samestat(os.lstat(real / each), same)), name)
        real /= spelled
    return real


async def repository_root(folder: Path) -> Path | None:
    """Find the top of the user's checkout that holds ``folder``. Return None outside git, or for an ignored folder.

    For a folder in a card's worktree, this is the checkout that the worktree belongs to.
    """
    folder = real_path(folder)
    top = nearest_checkout(folder)
    if top is None:
        return None
    await check_git_version()
    if await git(top, "rev-parse", "--is-bare-repository") == "true":
        raise _bare_error(top)
    if folder != top and await is_ignored(top, folder.relative_to(top).as_posix()):
        return None
    for place in (top, *top.parents):
        owner = place.parent.parent
        is_linked = place.parent.name == WORKTREES and (place / ".git").is_file() and (owner / ".git").exists()
        if is_linked and (await common_dir(place)).samefile(await common_dir(owner)):
            return owner
    return top


def nearest_checkout(folder: Path) -> Path | None:
    """Find the top of the innermost checkout that holds ``folder``, even if it ignores the folder."""
    for place in (folder, *folder.parents):
        marker = place / ".git"
        # Some sandboxes leave an empty `.git` folder behind, which git ignores too.
        if os.path.lexists(marker) and not (os.access(marker, os.R_OK) and marker.is_dir() and not os.listdir(marker)):
            return place
        if ".git" not in place.parts and all(os.path.exists(place / name) for name in ("HEAD", "objects", "refs")):
            raise _bare_error(place)
    return None


def _bare_error(place: Path) -> WorkspaceError:
    return WorkspaceError(f"{place} is a bare repository, with no files to work on. Clone it, and use the clone.")


async def is_ignored(root: Path, path: str) -> bool:
    # check-ignore rejects literal pathspecs, so `./` keeps git from reading a leading colon as pathspec magic.
    return await ask_git(root, "check-ignore", "--quiet", f"./{path}", env={"GIT_LITERAL_PATHSPECS": "0"}) is not None


async def has_folder(root: Path, commit: str, folder: Path) -> bool:
    """Whether a worktree of ``commit`` would have ``folder``, which is a folder of the checkout."""
    return folder == root or bool(await git(root, "ls-tree", "-d", commit, "--", str(folder.relative_to(root))))


async def was_ever_tracked(root: Path, folder: Path) -> bool:
    """Whether a file in ``folder``, in any letter case, is staged or is in any commit."""
    path, magic = f":(literal,icase){folder.relative_to(root)}", {"GIT_LITERAL_PATHSPECS": "0"}
    questions = (("ls-files",), ("rev-list", "-1", "--exclude=refs/stash", "--all"))
    return any([await git(root, *question, "--", path, env=magic, max_bytes=1) for question in questions])


async def common_dir(root: Path) -> Path:
    """The git directory that all worktrees of the repository share."""
    return (root / await git(root, "rev-parse", "--git-common-dir")).resolve()


async def operation_under_way(checkout: Path) -> str | None:
    """Name the merge, rebase or the like that was begun in the checkout and not finished."""
    own_dir = GitDirs.at(checkout / ".git").own
    if operation := next((name for file, name in _UNFINISHED_FILES.items() if (own_dir / file).exists()), None):
        return operation
    asked = "".join(f"{ref} {operation}\n" for ref, operation in _UNFINISHED_REFS.items())
    found = await git(checkout, *THIS_CHECKOUT, "cat-file", "--batch-check=%(rest)", stdin=asked)
    return next((line for line in found.split("\n") if line in _UNFINISHED_REFS.values()), None)


async def current_branch(root: Path) -> str | None:
    ref = await ask_git(root, "symbolic-ref", "--quiet", "HEAD")
    return ref.removeprefix("refs/heads/") if ref else None


async def find_commit(root: Path, ref: str) -> str | None:
    answer = await try_git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if answer.exit_code > 1 and answer.complaint:
        raise WorkspaceError(f"Cannot look up {ref!r} in {root}: {answer.complaint}\nFix that, then try again.")
    return answer.output if answer.ok and answer.output.isalnum() else None


async def base_commit(root: Path, base_ref: str | None) -> str:
    if commit := await find_commit(root, base_ref or "HEAD"):
        return commit
    if not base_ref or not await find_commit(root, "HEAD"):
        raise WorkspaceError(f"The repository {root} has no commit yet to start from. Make a first commit there.")
    raise WorkspaceError(
        f"The repository {root} has no branch or commit {base_ref!r}. Create or fetch it, or choose another base.",
        code="BAD_BASE",
    )


async def is_ancestor(root: Path, commit: str, of: str) -> bool:
    """Whether ``commit`` is an ancestor of ``of``, or is the same commit."""
    answer = await try_git(root, "merge-base", "--is-ancestor", "--end-of-options", commit, of)
    if answer.exit_code not in (0, 1):
        raise WorkspaceError(
            f"Cannot compare {commit} with {of} in {root}: {answer.complaint}\nCheck that both still exist."
        )
    return answer.ok


async def fork_point(root: Path, one: str, other: str) -> str | None:
    return await ask_git(root, "merge-base", "--end-of-options", one, other)


async def only_joins(root: Path, commit: str, *histories: str) -> bool:
    """Whether ``commit`` adds nothing but merge commits to ``histories``.

    A card with several predecessors starts from such a merge.
    """
    return not await git(root, "rev-list", "-1", "--no-merges", commit, "--not", *histories, "--")


async def diff_size(root: Path, start: str, end: str, paths: Iterable[str] = ()) -> DiffSize:
    """Count the changed files and lines. A binary file counts as a file with no lines."""
    options = ("--numstat", "--no-textconv", "--ignore-submodules=none", "--end-of-options")
    text = await git(root, "diff", *options, start, end, "--", *paths, timeout=MEASURING_TIMEOUT)
    rows = [line.split("\t") for line in text.split("\n") if line]
    added, removed = (sum(int(row[column]) for row in rows if row[column] != "-") for column in (0, 1))
    return DiffSize(len(rows), added, removed)


async def identity_env(root: Path) -> dict[str, str]:
    """Return the variables that supply an author and a committer where git's configuration has none."""
    found = await ask_git(root, "config", "--null", "--get-regexp", r"^(user|author|committer)\.(name|email)$")
    configured = dict(record.partition("\n")[::2] for record in records(found or ""))
    env = {}
    for role in ("author", "committer"):
        for part, fallback in FALLBACK_IDENTITY.items():
            if not (configured.get(f"{role}.{part}") or configured.get(f"user.{part}")):
                name = f"GIT_{role}_{part}".upper()
                env[name] = os.environ.get(name) or fallback
    return env


async def diff(root: Path, start: str, end: str, *, stat: bool = False, paths: Sequence[str] = ()) -> str:
    """Return all of ``write_diff`` as text. That is for a command, since the supervisor must hold no whole patch."""
    patch = bytearray()
    await write_diff(root, start, end, patch.extend, stat=stat, paths=paths)
    return patch.decode(errors="replace")


async def write_diff(
    root: Path,
    start: str,
    end: str,
    write: Callable[[bytes], object],
    *,
    stat: bool = False,
    inside: str = "",
    paths: Sequence[str] = (),
) -> None:
    """Give ``write`` the patch from ``start`` to ``end`` as it comes, or with ``stat`` its summary.

    The patch ends with the changes inside each submodule, if the user's copy of that submodule has both commits.
    """
    plain = ("--no-ext-diff", "--no-textconv", "--no-color", f"--src-prefix=a/{inside}", f"--dst-prefix=b/{inside}")
    form = "--stat" if stat else "--patch"
    between = ("--submodule=short", "--ignore-submodules=none", "--end-of-options", start, end, "--", *paths)
    # Git puts no prefix before the names in a rename, so `git apply` would rename a file of the outer repository.
    renames = ["--no-renames"] if inside else []
    await git(root, "diff", *plain, *renames, form, *between, on_output=write)
    for path, (old, new) in () if stat else (await submodules.moved(root, start, end)).items():
        inner = root / path
        is_shown = (not paths or path in paths) and (inner / ".git").exists()
        if old and is_shown and await find_commit(inner, old) and await find_commit(inner, new):
            await write_diff(inner, old, new, write, inside=f"{inside}{path}/")
