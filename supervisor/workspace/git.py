"""Running git so that it asks nothing, runs none of a project's hooks, and never outlives the call."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from supervisor.foundation.children import run_briefly
from supervisor.foundation.errors import MeerkatError

TIMEOUT = 600.0

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
)
_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
# Only these GIT_ variables are inherited. Others may point git at the wrong repository, as GIT_DIR and GIT_INDEX_FILE
# do when a git hook starts Meerkat.
_INHERITED = ("GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL_", "GIT_LFS_")


class WorkspaceError(MeerkatError):
    code = "WORKSPACE_FAILED"


class GitTimeout(WorkspaceError):
    pass


@dataclass(frozen=True)
class Answer:
    exit_code: int
    output: str
    complaint: str  # what git wrote to standard error

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


async def git(
    cwd: Path, *args: str, env: Mapping[str, str] | None = None, timeout: float = TIMEOUT, max_bytes: int | None = None
) -> str:
    """Run git and return its output without the last newline. Raise ``WorkspaceError`` if git fails.

    ``env`` is added to our own environment. Paths in ``args`` are taken literally, never as globs.
    """
    answer = await try_git(cwd, *args, env=env, timeout=timeout, max_bytes=max_bytes)
    if not answer.ok:
        raise WorkspaceError(
            f"`git {_verb(args)}` failed in {cwd}: {answer.complaint or f'exit status {answer.exit_code}'}\n"
            "Fix that, then try again."
        )
    return answer.output


async def try_git(
    cwd: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT,
    inherit: bool = True,
    max_bytes: int | None = None,
) -> Answer:
    """Run git and return its exit code too. Raise only if git cannot start, times out or distrusts the repository."""
    command = ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *args]
    env = {**(_inherited_env() if inherit else {}), **_VARIABLES, **(env or {})}
    try:
        done = await run_briefly(command, timeout=timeout, cwd=cwd, env=env, max_bytes=max_bytes)
    except (OSError, ValueError) as error:
        raise _cannot_start(cwd, env, error) from error
    if done.exit_code is None:
        raise GitTimeout(
            f"`git {_verb(args)}` did not finish within {timeout:g} s in {cwd}. "
            "Run it there to see what it waits for, then try again."
        )
    complaint = done.stderr.decode(errors="replace").strip()
    if done.exit_code and ("dubious ownership" in complaint or "unsafe repository" in complaint):
        raise WorkspaceError(
            f"Git refuses the repository at {cwd} because another user owns it. "
            f"Run Meerkat as that user, or mark it as a safe.directory. Git said: {complaint}"
        )
    return Answer(done.exit_code, os.fsdecode(done.stdout).removesuffix("\n"), complaint)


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


def _verb(args: tuple[str, ...]) -> str:
    return next((arg for arg in args if not arg.startswith("-") and "=" not in arg), "")


def _cannot_start(cwd: Path, env: Mapping[str, str], error: Exception) -> WorkspaceError:
    if not os.path.isdir(cwd):
        return WorkspaceError(f"The folder {cwd} does not exist. Restore it, then try again.")
    if isinstance(error, FileNotFoundError):
        return WorkspaceError(f"git is not on PATH ({env.get('PATH', '')}). Install it, then try again.")
    return WorkspaceError(f"Cannot start git in {cwd}: {error}. Fix that, then try again.")
