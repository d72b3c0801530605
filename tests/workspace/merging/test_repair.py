"""A fast-forward of the user's checkout that we cut off is undone, and nothing of the user's is touched."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from supervisor.workspace.git import GitInterrupted, WorkspaceError
from supervisor.workspace.merging.branches import repair_checkout
from supervisor.workspace.merging.landing import move_target
from tests.support.gits import at_call, wrap_git
from tests.support.repositories import commit_files, git, write_files

pytestmark = pytest.mark.anyio

LONG = "a line\n" * 10_000  # git writes this in several pieces
MOVE = """
import sys, anyio, pathlib
from supervisor.workspace.merging.branches import fast_forward
anyio.run(fast_forward, pathlib.Path(sys.argv[1]), "main", sys.argv[2])
"""


@pytest.fixture
def move(root, sh):
    """Two commits that differ in every way that a file can, in a checkout with every kind of edit."""
    names = ("a", "b-file", "c-folder/file", "gone", "m", "n", "y", "z", "staged", "unstaged")
    old = commit_files(root, dict.fromkeys(names, "old\n"))
    git(root, "switch", "--create", "card")
    sh("git rm -r b-file c-folder gone && ln -s a link && git add link", root)
    files = {"a": "new\nmore\n", "b-file/file": "new\n", "c-folder": "new\n", "d/new": "new\n", "m": LONG}
    new = commit_files(root, files | {"n": "new\n", "y": "new\n", "z": "old\nnew\n"})
    git(root, "switch", "main")
    write_files(root, {"staged": "mine\n", "unstaged": "mine\n", "untracked": "mine\n"})
    git(root, "add", "staged")
    return old, new


def state(root):
    paths = [path for path in root.rglob("*") if ".git" not in path.relative_to(root).parts]
    return {path: path.is_file() and path.read_text() for path in paths}, git(root, "status", "--porcelain=v2")


def cut(home, how, verb="merge"):
    wrap_git(home, f'case "$*" in *" {verb} "*) {how} ;; esac')


def die_with_git(root, home, new, how):
    """Move the branch in another process, which is killed together with its git."""
    cut(home, f"{how}; kill -9 $PPID $$")
    assert subprocess.run([sys.executable, "-c", MOVE, root, new], check=False).returncode == -9
    wrap_git(home, "")


FAULTS = {
    "killed in a file": lambda root: at_call("write", 2, path=root / "m"),
    "killed before the index": lambda root: at_call("write", 1, path=root / ".git/index.lock"),
    "killed before the ref": lambda root: at_call("write", 1, path=root / ".git/refs/heads/main.lock"),
    "out of room in a file": lambda root: at_call("write", "2+", "error=ENOSPC", root / "m"),
    "out of room in the ref": lambda root: at_call("write", 1, "error=ENOSPC", root / ".git/refs/heads/main.lock"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_move_that_is_cut_off_is_undone_at_once_and_can_be_repeated(root, home, move, fault):
    before, edits = state(root), git(root, "status", "--short")
    cut(home, f"exec {FAULTS[fault](root)}")
    with pytest.raises(GitInterrupted):
        await move_target(root, "main", *move)
    assert (state(root), list(root.glob(".git/**/*.lock"))) == (before, [])
    wrap_git(home, "")
    assert await move_target(root, "main", *move)
    assert git(root, "status", "--short") == edits


async def test_after_the_supervisor_died_too_the_next_move_repairs_first(root, home, move):
    edits = git(root, "status", "--short")
    die_with_git(root, home, move[1], FAULTS["killed in a file"](root))
    assert 0 < len((root / "m").read_text()) < len(LONG)
    assert await move_target(root, "main", *move)
    assert (git(root, "status", "--short"), (root / "m").read_text()) == (edits, LONG)


async def test_edits_made_after_the_cut_stay_even_if_the_repair_is_cut_off_too(root, home, move, sh):
    files, _ = state(root)
    die_with_git(root, home, move[1], FAULTS["killed in a file"](root))
    sh("echo new > a; echo mine > b-file/mine; rm y; : > z", root)
    cut(home, f"exec {at_call('write', 1, path=root / 'm')}", "checkout-index")
    with pytest.raises(GitInterrupted):
        await repair_checkout(root)
    wrap_git(home, "")
    await repair_checkout(root)
    del files[root / "y"]
    mine = {"a": "new\n", "b-file": False, "b-file/mine": "mine\n", "z": ""}
    assert state(root)[0] == files | {root / name: text for name, text in mine.items()}


async def test_what_the_user_staged_before_or_after_the_cut_stays_staged(root, home, move, sh):
    sh("echo new > y; git add y", root)
    die_with_git(root, home, move[1], FAULTS["killed before the ref"](root))
    sh("echo mine > a; git add a", root)
    await repair_checkout(root)
    assert git(root, "status", "--short").splitlines() == ["M  a", "M  staged", " M unstaged", "M  y", "?? untracked"]


async def test_a_users_worktree_that_has_the_branch_is_repaired_too(root, home, move, tmp_path):
    git(root, "switch", "--detach")
    git(root, "worktree", "add", other := tmp_path / "other", "main")
    die_with_git(root, home, move[1], FAULTS["killed in a file"](other))
    await repair_checkout(root)
    assert git(other, "status", "--short") == ""


async def test_an_edit_that_looks_like_half_our_file_is_still_the_users(root, home, move):
    write_files(root, {"a": ""})
    before = state(root)
    cut(home, "kill -9 $$")
    with pytest.raises(GitInterrupted):
        await move_target(root, "main", *move)
    assert state(root) == before


async def test_room_is_checked_before_anything_is_written(root, move, monkeypatch):
    before = state(root)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20 + len(LONG) // 2))
    with pytest.raises(GitInterrupted, match=r"No space left.*needs 1\.1 MiB"):
        await move_target(root, "main", *move)
    assert state(root) == before


async def test_a_failure_half_way_is_undone_and_not_blamed_on_the_users_changes(root, move):
    (root / ".git/info/attributes").write_text("y filter=picky")
    for key, value in {"clean": "cat", "smudge": "grep old", "required": "true"}.items():
        git(root, "config", f"filter.picky.{key}", value)
    before = state(root)
    with pytest.raises(WorkspaceError, match=r"smudge filter picky failed\nFix that"):
        await move_target(root, "main", *move)
    assert state(root) == before


async def test_with_nothing_to_repair_no_git_runs_and_a_newer_record_is_left_alone(root, home):
    wrap_git(home, "kill -9 $$")
    await repair_checkout(root)
    (root / ".git/meerkat-move.json").write_text('{"version": 2}')
    with pytest.raises(WorkspaceError, match="newer Meerkat"):
        await repair_checkout(root)
