"""Running git so that it asks nothing, runs none of a project's hooks, and never outlives the call."""

import errno
import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from supervisor.foundation.children import run_briefly
from supervisor.foundation.errors import MeerkatError
from supervisor.workspace.cut_off import cause_of_cut_off, was_killed
from supervisor.workspace.locks import GitDirs, clear_after_cut_off_writes, noting_write, only_reads, verb_of

TIMEOUT = 600.0
TRIES = 3
SUBMODULE_MODE = "160000"
LINK_MODE = "120000"

# These options stop git from searching parent folders for a repository. In a worktree that has lost its `.git`, the
# search would find the user's checkout, and git would act on that.
THIS_CHECKOUT = ("--git-dir=.git", "--work-tree=.")

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",  # with autocrlf, git would refuse every file that an agent writes with LF
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
)
_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
# Only these GIT_ variables are inherited. Others may point git at the wrong repository, as GIT_DIR and GIT_INDEX_FILE
# do when a git hook starts Meerkat.
_INHERITED = ("GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL_", "GIT_LFS_")
_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE)


class WorkspaceError(MeerkatError):
    code = "WORKSPACE_FAILED"


class GitTimeout(WorkspaceError):
    pass


class GitInterrupted(MeerkatError):
    """Git was killed, ran out of room or met a lock, so the whole operation must be repeated.

    This is no ``WorkspaceError``, so that code which takes one of those for an answer never takes this for one.
    """

    code = "GIT_INTERRUPTED"


@dataclass(frozen=True)
class Answer:
    exit_code: int
    output: str
    complaint: str  # what git wrote to standard error
    raw: bytes = field(default=b"", repr=False, compare=False)  # the output, byte for byte

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


async def git(
    cwd: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT,
    max_bytes: int | None = None,
    stdin: str | Path = "",
    on_output: Callable[[bytes], object] | None = None,
) -> str:
    """Run git and return its output without the last newline. Raise ``WorkspaceError`` if git fails.

    ``env`` is added to our own environment. Paths in ``args`` are taken literally, never as globs. With
    ``on_output``, the output is handed over as it comes, and is not returned.
    """
    answer = await try_git(cwd, *args, env=env, timeout=timeout, max_bytes=max_bytes, stdin=stdin, on_output=on_output)
    if not answer.ok:
        raise _failure(cwd, args, answer)
    return answer.output


async def ask_git(cwd: Path, *args: str, env: Mapping[str, str] | None = None, inherit: bool = True) -> str | None:
    """Run a git that exits 1 for "no", and return None then. Any other failure is no answer, and is raised."""
    answer = await try_git(cwd, *args, env=env, inherit=inherit)
    if answer.exit_code > 1:
        raise _failure(cwd, args, answer)
    return answer.output if answer.ok else None


async def try_git(
    cwd: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT,
    inherit: bool = True,
    max_bytes: int | None = None,
    stdin: str | Path = "",
    on_output: Callable[[bytes], object] | None = None,
) -> Answer:
    """Run git and return its exit code too. Raise only if git has given no answer, or distrusts the repository.

    A git that only reads is run again if it is cut off, unless some of its output has been handed over. One that
    writes may have done half its work, so it is not.
    """
    env = {**(_inherited_env() if inherit else {}), **_VARIABLES, **(env or {})}
    given = stdin if isinstance(stdin, Path) else os.fsencode(stdin)
    tries = TRIES if only_reads(args) else 1

    def hand_over(output: bytes) -> None:
        nonlocal tries
        assert on_output
        tries = 0 if output else tries
        on_output(output)

    options = {"max_bytes": max_bytes, "stdin": given, "on_output": hand_over if on_output else None}
    while True:
        tries -= 1
        with file_errors(f"Cannot {'run' if on_output else 'start'} git in {cwd}"):
            answer = await _run(cwd, args, env, timeout=timeout, **options)
        if not (cause := cause_of_cut_off(answer.exit_code, answer.complaint)):
            break
        if not tries:
            said = f" Git said: {answer.complaint}" if answer.complaint else ""
            raise GitInterrupted(f"`git {verb_of(args)}` in {cwd} {cause}.{said}")
    if not answer.ok and ("dubious ownership" in answer.complaint or "unsafe repository" in answer.complaint):
        raise WorkspaceError(
            f"Git refuses the repository at {cwd} because another user owns it. "
            f"Run Meerkat as that user, or mark it as a safe.directory. Git said: {answer.complaint}"
        )
    return answer


async def _run(cwd: Path, args: Sequence[str], env: Mapping[str, str], *, timeout: float, **options: Any) -> Answer:
    dirs, note = None if only_reads(args) else GitDirs.of(cwd), None
    with ExitStack() as stack:
        if dirs:
            await clear_after_cut_off_writes(dirs.common)
            note = stack.enter_context(noting_write(dirs))
        settings = (*_SETTINGS, f"meerkat.note={note.name}") if note else _SETTINGS
        command = ["git", *(part for setting in settings for part in ("-c", setting)), *args]
        try:
            done = await run_briefly(command, timeout=timeout, cwd=cwd, env=env, **options)
        except (FileNotFoundError, NotADirectoryError, ValueError) as error:
            raise _cannot_start(cwd, env, error) from error
        complaint = done.stderr.decode(errors="replace").strip()
        if note and done.exit_code is not None and not was_killed(done.exit_code, complaint):
            note.unlink(missing_ok=True)
    if dirs and note and note.exists():
        await clear_after_cut_off_writes(dirs.common)  # at once, since the locks stop the user's own git too
    if done.exit_code is None:
        raise GitTimeout(
            f"`git {verb_of(args)}` did not finish within {timeout:g} s in {cwd}. "
            "Run it there to see what it waits for, then try again."
        )
    return Answer(done.exit_code, os.fsdecode(done.stdout).removesuffix("\n"), complaint, done.stdout)


@contextmanager
def file_errors(what: str, advice: str = "Fix that, then try again.") -> Iterator[None]:
    """Raise an ``OSError`` as ``GitInterrupted`` if the machine is short of something, else as ``WorkspaceError``."""
    try:
        yield
    except OSError as error:
        if error.errno in _SHORTAGES:
            raise GitInterrupted(f"{what}: {error}.") from error
        raise WorkspaceError(f"{what}: {error}. {advice}") from error


def git_command(folder: Path, *args: str) -> str:
    """Write a git command that the user can run from anywhere, as the ``remedy`` of an error."""
    return readable(shlex.join(["git", "-C", str(folder), *args]))


def records(output: str) -> list[str]:
    """Split the output of a git command that was given ``-z``."""
    return [record for record in output.split("\0") if record]


def readable(text: str) -> str:
    """Replace bytes that are not UTF-8, so that git's output can be shown or stored in the database.

    ``git()`` keeps such bytes, so that any path can be passed back to git.
    """
    return os.fsencode(text).decode(errors="replace")


def listed(paths: Sequence[str], limit: int = 10) -> str:
    """Join paths for a message, as in "a, b and 3 more"."""
    rest = f" and {len(paths) - limit} more" if len(paths) > limit else ""
    return readable(", ".join(paths[:limit])) + rest


def _inherited_env() -> dict[str, str]:
    return {
        name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name.startswith(_INHERITED)
    }


def _failure(cwd: Path, args: Sequence[str], answer: Answer) -> WorkspaceError:
    return WorkspaceError(
        f"`git {verb_of(args)}` failed in {cwd}: {answer.complaint or f'exit status {answer.exit_code}'}\n"
        "Fix that, then try again."
    )


def _cannot_start(cwd: Path, env: Mapping[str, str], error: Exception) -> WorkspaceError:
    if not os.path.isdir(cwd):
        return WorkspaceError(
            f"The folder {cwd} does not exist. Restore it, then try again. "
            "If the project has moved, say so with: meerkat project set NAME --dir FOLDER"
        )
    if isinstance(error, FileNotFoundError):
        return WorkspaceError(f"git is not on PATH ({env.get('PATH', '')}). Install it, then try again.")
    return WorkspaceError(f"Cannot start git in {cwd}: {error}. Fix that, then try again.")
