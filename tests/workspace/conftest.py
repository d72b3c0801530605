import subprocess

import pytest

from supervisor.workspace.worktrees.worktree import Worktree, create
from tests.support.repositories import commit_files, git, make_repository


@pytest.fixture
def root(tmp_path):
    return make_repository(tmp_path / 'it\'s a "répo" $(x) [1]: 仓库')


@pytest.fixture
def start(root):
    return git(root, "rev-parse", "HEAD")


@pytest.fixture
async def tree(root, start):
    worktree = Worktree(root, "DEMO-0001")
    await create(worktree, start, env={})
    return worktree


@pytest.fixture
def snapshot():
    """Everything about a checkout that its user could notice."""

    def take(root):
        files = {
            path: path.read_bytes()
            for path in root.rglob("*")
            if path.is_file() and not {".git", ".worktrees"} & set(path.relative_to(root).parts)
        }
        records = [(root / ".git" / name).read_bytes() for name in ("HEAD", "index", "config")]
        return files, records, git(root, "--no-optional-locks", "status", "--porcelain=v2", "--branch")

    return take


@pytest.fixture
def sh():
    def run(script, cwd, env=None):
        return subprocess.run(["sh", "-c", script], cwd=cwd, env=env, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def program(home):
    """Writes a shell script that can be run, by default to a place on PATH."""

    def write(name, body):
        path = home / "bin" / name
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def card(root):
    """Makes a card with a commit for each set of files, and returns its worktree, start and tip."""

    async def make(name, *commits, after=()):
        worktree = Worktree(root, name)
        start = await create(worktree, "main", after, env={})
        return worktree, start, [commit_files(worktree.path, files, f"Work on {name}") for files in commits][-1]

    return make


@pytest.fixture
def squash(root):
    def merge(tip):
        git(root, "merge", "--squash", tip)
        git(root, "commit", "--message", "Squash")
        return git(root, "rev-parse", "HEAD")

    return merge
