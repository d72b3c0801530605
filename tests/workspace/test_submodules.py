import shutil

import pytest

from supervisor.workspace.commit import prepare_commit
from supervisor.workspace.worktree import Worktree, create, remove, submodule_script
from tests.support.repositories import commit_files, git, make_repository, write_files

pytestmark = pytest.mark.anyio

LIBRARY = "libs/my lib"


def add_submodule(repository, url, path):
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", url, path)
    git(repository, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    git(repository, "commit", "--message", "Add a submodule")


@pytest.fixture
def root(root, tmp_path):
    library = make_repository(tmp_path / "library")
    add_submodule(library, make_repository(tmp_path / "inner", {"inner.txt": "deep"}), "inner")
    add_submodule(root, "../library", LIBRARY)
    return root


@pytest.fixture
def populate(sh):
    async def run(tree):
        done = sh(await submodule_script(tree), tree.path)
        assert done.returncode == 0, done.stderr

    return run


async def test_a_repository_without_submodules_needs_no_script(tmp_path):
    tree = Worktree(make_repository(tmp_path / "plain"), "A")
    await create(tree, "main", env={})
    assert await submodule_script(tree) is None


async def test_submodules_come_from_the_users_copy_and_the_tree_can_be_removed(root, tmp_path, snapshot, populate):
    commit_files(root / LIBRARY, {"unpushed": ""})
    git(root, "commit", "--all", "--message", "Use an unpushed commit")
    shutil.rmtree(tmp_path / "library")
    shutil.rmtree(tmp_path / "inner")
    before = snapshot(root)
    tree = Worktree(root, "A")
    start = await create(tree, "main", env={})

    await populate(tree)

    assert (tree.path / LIBRARY / "unpushed").exists()
    assert (tree.path / LIBRARY / "inner" / "inner.txt").read_text() == "deep"
    leftovers = await prepare_commit(tree, start, [], env={})
    assert (leftovers.staged, leftovers.problem, leftovers.notes) == (False, None, ())
    assert await remove(tree)
    assert snapshot(root) == before


async def test_without_a_local_copy_the_real_url_is_used(root, tmp_path, snapshot, populate):
    git(tmp_path, "clone", root, "clone")
    before = snapshot(tmp_path / "clone")
    tree = Worktree(tmp_path / "clone", "A")
    await create(tree, "main", env={})
    await populate(tree)
    assert (tree.path / LIBRARY / "inner" / "inner.txt").exists()
    assert snapshot(tmp_path / "clone") == before


async def test_a_submodule_that_is_nowhere_fails_the_script_until_it_is_back(root, tree, tmp_path, sh, populate):
    git(root, "submodule", "deinit", "--all", "--force")
    (tmp_path / "inner").rename(tmp_path / "away")
    assert sh(await submodule_script(tree), tree.path).returncode != 0
    assert sh(f"{await submodule_script(tree)} && true", tree.path).returncode != 0
    (tmp_path / "away").rename(tmp_path / "inner")
    await populate(tree)
    assert (tree.path / LIBRARY / "inner" / "inner.txt").exists()


async def test_work_inside_a_submodule_is_never_lost(tree, start, populate):
    await populate(tree)
    write_files(tree.path / LIBRARY, {"work": ""})
    assert f"{LIBRARY} has uncommitted changes" in (await prepare_commit(tree, start, [], env={})).problem
    assert not await remove(tree)

    commit_files(tree.path / LIBRARY, {"work": ""})
    await populate(tree)
    leftovers = await prepare_commit(tree, start, [], env={})
    assert leftovers.staged
    assert "exist only in this worktree" in leftovers.notes[0]
    git(tree.path, "commit", "--message", "Update the library")
    assert not await remove(tree)


async def test_commits_of_a_submodule_that_git_itself_checked_out_keep_the_tree(tree):
    git(tree.path, "-c", "protocol.file.allow=always", "submodule", "update", "--init")
    git(tree.path / LIBRARY, "switch", "--create", "experiment")
    commit_files(tree.path / LIBRARY, {"work": ""})
    git(tree.path, "submodule", "update")
    assert not await remove(tree)
    git(tree.path / LIBRARY, "branch", "-D", "experiment")
    assert await remove(tree)
