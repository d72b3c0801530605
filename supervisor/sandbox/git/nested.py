"""A worktree's submodules are repositories inside it, whose settings and hooks a confined run can write.

Git outside would obey those, so they are made safe after each run.
"""

import os
import re
import shutil
from pathlib import Path, PurePosixPath

import anyio

from supervisor.sandbox.git import settings
from supervisor.sandbox.git.untrusted import remove_pointers, replace_file
from supervisor.workspace.git import SUBMODULE_MODE, THIS_CHECKOUT, records, try_git
from supervisor.workspace.locks import GitDirs
from supervisor.workspace.worktrees.worktree import delete_path

_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|logallrefupdates)"
    r"|extensions\.(objectformat|refstorage)|remote\..*\.(url|fetch)|branch\..*\.(remote|merge)"
    r"|user\.(name|email)|meerkat\.pin"
)


async def make_safe(top: Path, private: Path) -> None:
    """``private`` holds the git folder that the run has had."""
    if not (top / ".git").is_file():
        return
    dirs = GitDirs.at(top / ".git")
    pending = [top] if _may_have_submodules(top, dirs) else []
    while pending:
        checkout = pending.pop()
        for inner in await _submodules_of(checkout, is_trusted=checkout == top):
            if await anyio.to_thread.run_sync(_detach, inner, dirs, private):
                await _keep_harmless_settings(inner / ".git")
                pending.append(inner)


def _may_have_submodules(top: Path, dirs: GitDirs) -> bool:
    """This spares most runs a git. An index holds each entry's mode as four bytes."""
    indexes = (*dirs.own.glob("index"), *dirs.own.glob("sharedindex.*"))
    mode = int(SUBMODULE_MODE, 8).to_bytes(4)
    return os.path.lexists(top / ".gitmodules") or any(mode in index.read_bytes() for index in indexes)


async def _submodules_of(checkout: Path, *, is_trusted: bool) -> list[Path]:
    """Those that the index has, and those that .gitmodules declares, which the next `git add` would put there."""
    entries = [
        record.partition("\t")
        for record in records((await try_git(checkout, *THIS_CHECKOUT, "ls-files", "--stage", "-z")).output)
    ]
    if not is_trusted and any(_leaves(path) for *_, path in entries):  # git checks a path only when it is added
        delete_path(checkout / ".git/index")
        await try_git(checkout, *THIS_CHECKOUT, "read-tree", "HEAD")
        return await _submodules_of(checkout, is_trusted=True)
    names = {path for summary, _, path in entries if summary.startswith(SUBMODULE_MODE)}
    if os.path.isfile(checkout / ".gitmodules"):
        asked = ("config", "--file=.gitmodules", "--null", "--get-regexp", r"^submodule\..*\.path$")
        names |= {record.partition("\n")[2].rstrip("/") for record in records((await try_git(checkout, *asked)).output)}
    # A name may be too long to look up, and a folder unreadable. Git could not enter those either.
    found = [
        checkout / name for name in sorted(names) if not _leaves(name) and os.path.lexists(checkout / name / ".git")
    ]
    return [inner for inner in found if inner.resolve() == checkout.resolve() / inner.relative_to(checkout)]


def _leaves(path: str) -> bool:
    parts = PurePosixPath(path.lower()).parts
    return not parts or not {"/", "..", ".git"}.isdisjoint(parts)


def _detach(inner: Path, dirs: GitDirs, private: Path) -> bool:
    """See that the submodule's ``.git`` is a folder that leads nowhere else, and return whether it has one."""
    marker = inner / ".git"
    inner.chmod(inner.stat().st_mode | 0o700)
    if marker.is_symlink() or (marker.exists() and not marker.is_dir()):
        # `git submodule add` keeps the repository in the git folder, which was the private one.
        text = os.fsdecode(marker.read_bytes()[:4096]) if marker.is_file() and not marker.is_symlink() else ""
        meant = Path(os.path.normpath(inner / text.strip().removeprefix("gitdir: ")))
        marker.unlink()
        if meant.is_relative_to(dirs.own / "modules"):
            source = private.resolve() / ".git" / meant.relative_to(dirs.common)
            if source.is_dir() and source.resolve() == source:
                shutil.copytree(source, marker, symlinks=True)
    if not marker.is_dir():
        return False
    remove_pointers(marker)
    delete_path(marker / "hooks")
    return True


async def _keep_harmless_settings(git_dir: Path) -> None:
    asked = ("config", f"--file={git_dir.absolute() / 'config'}", "--no-includes", "--list", "--show-scope", "-z")
    answer = await try_git(Path("/"), *asked)
    found = settings.parse(answer.output.replace("command\0", "local\0"))
    if (harmless := [each for each in found if _HARMLESS.fullmatch(each.key)]) != found or not answer.ok:
        replace_file(git_dir / "config", settings.as_file(harmless))
