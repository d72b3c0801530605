import os

import pytest

from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.worktrees.excluded import copy_files, ignore_env, undo_changes, untracked
from tests.support.repositories import commit_files, git, write_files

pytestmark = pytest.mark.anyio


async def test_untracked_files_and_folders_are_copied_with_their_modes(root, tree):
    commit_files(root, {"config/shared.json": "{}"})
    write_files(root, {".env": "KEY=1", "keys/a/b": "", "config/my.json": "", "[id].txt": "", "README.md": "edited"})
    (root / ".env").chmod(0o600)
    os.mkfifo(root / "keys" / "pipe")
    patterns = [".env", "keys/", "keys/a/b", "./config", "[id].txt", "README.md", "missing"]
    for _ in range(2):
        assert await copy_files(tree, patterns) == [".env", "[id].txt", "config/my.json", "keys"]
    assert (tree.path / ".env").stat().st_mode & 0o777 == 0o600
    assert (tree.path / "keys" / "a" / "b").exists()
    assert (tree.path / "README.md").read_text() == "# Sample\n"


async def test_a_glob_stays_out_of_git_and_of_other_worktrees(root, tree):
    write_files(root, {"apps/web/.env": "", ".env.local": "", ".worktrees/other/.env": "", ".git/.env": ""})
    assert await copy_files(tree, ["**/.env*"]) == [".env.local", "apps/web/.env"]


@pytest.mark.parametrize("pattern", ["/absolute", "../outside", ".git/config", ".worktrees", ".", ""])
async def test_a_path_that_is_not_the_users_own_file_is_refused(tree, pattern):
    with pytest.raises(WorkspaceError, match="`copy` list"):
        await copy_files(tree, [pattern])


async def test_nothing_is_written_through_a_link(root, tree, tmp_path):
    write_files(tmp_path, {"outside/file": "untouched", "vault": "secret"})
    write_files(root, {"folder/file": "copied"})
    (root / ".env").symlink_to("../vault")
    (tree.path / "folder").symlink_to(tmp_path / "outside")
    (tree.path / ".env").symlink_to(tmp_path / "outside" / "file")
    assert await copy_files(tree, ["folder/file", ".env"]) == [".env"]
    assert (tmp_path / "outside" / "file").read_text() == "untouched"
    assert (tree.path / ".env").read_text() == "secret"


async def test_litter_is_listed_and_survives_the_undoing_of_changes(tree):
    write_files(tree.path, {"README.md": "rewritten", "build/a/b": "", "log é": "", ".meerkat/brief": ""})
    git(tree.path, "add", "log é")
    await undo_changes(tree)
    assert (tree.path / "README.md").read_text() == "# Sample\n"
    assert await untracked(tree) == ["build", "log é"]


@pytest.mark.parametrize("configured", [False, True])
async def test_an_agents_own_git_add_skips_exactly_what_is_private(root, tree, home, tmp_path, sh, configured):
    write_files(home, {"ignore" if configured else ".config/git/ignore": "*.swp"})
    if configured:
        git(root, "config", "--global", "core.excludesFile", "~/ignore")
    private = [".env", "a*", "[b]", "#c", "!d", "e ", "back\\slash", "two\nlines"]
    work = ["ab", "b", "e", "sub/.env"]
    write_files(tree.path, dict.fromkeys([*private, *work, "x.swp", "sub/__pycache__/x", "node_modules/x"], ""))
    write_files(root, {".env": ""})

    env = await ignore_env(tree, private, tmp_path / "run" / "ignore")

    assert sh("git add -A && git diff --cached --name-only", tree.path, os.environ | env).stdout.split() == work
    assert git(root, "status", "--porcelain") == "?? .env"
