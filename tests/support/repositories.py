"""Real git repositories for tests."""

import os
import subprocess
from pathlib import Path

IDENTITY = {"name": "Test User", "email": "test@example.invalid"}


def git(cwd, *args) -> str:
    """Run git as a user would, and return its stripped output. Commits work even where no identity is configured."""
    identity = [part for key, value in IDENTITY.items() for part in ("-c", f"user.{key}={value}")]
    command = ["git", *([] if args[0] == "config" else identity), *map(os.fspath, args)]
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"git {args} in {cwd} exited {done.returncode}: {done.stderr}{done.stdout}"
    return done.stdout.strip()


def write_files(path, files: dict[str, str]) -> None:
    for name, text in files.items():
        file = Path(path, name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")


def commit_files(path, files: dict[str, str], message="Change files") -> str:
    """Commit exactly these files, and return the commit."""
    write_files(path, files)
    git(path, "--literal-pathspecs", "add", "--force", "--", *files)
    git(path, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(path, "rev-parse", "HEAD")


def make_repository(path, files: dict[str, str] | None = None, *, identity=True) -> Path:
    """A repository on the branch ``main`` with one commit."""
    path = Path(path).resolve()
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "--quiet", "--initial-branch=main")
    if identity:
        for key, value in IDENTITY.items():
            git(path, "config", f"user.{key}", value)
    commit_files(path, {"README.md": "# Sample\n"} if files is None else files, "Start")
    return path
