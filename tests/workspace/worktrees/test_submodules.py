import shutil

import pytest

from supervisor.workspace.merging.landing import bring_submodules, move_target
from supervisor.workspace.repository import diff
from supervisor.workspace.worktrees.commit import Leftovers, prepare_commit
from supervisor.workspace.worktrees.worktree import Worktree, create, remove, submodule_script
from tests.support.repositories import IDENTITY, commit_files, git, make_repository, write_files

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


async def test_work_inside_a_submodule_that_the_user_lacks_is_never_lost(root, tree, start, populate):
    git(root, "submodule", "deinit", "--all", "--force")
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

    stacked = Worktree(root, "B")
    await create(stacked, tree.branch, env={})
    await populate(stacked)
    assert (stacked.path / LIBRARY / "work").exists()


async def move_pins(tree, start):
    """A card's commits in both submodules, one inside the other."""
    commit_files(tree.path / LIBRARY / "inner", {"inner.txt": "deeper\n"})
    git(tree.path / LIBRARY, "commit", "--all", "--message", "Move the inner pin")
    leftovers = await prepare_commit(tree, start, [], env={})
    git(tree.path, "commit", "--message", "Move the pin")
    return leftovers.notes, git(tree.path, "rev-parse", "HEAD")


async def test_commits_inside_submodules_outlive_the_tree_and_show_in_the_diff(root, tree, start, populate):
    await populate(tree)
    assert git(tree.path / LIBRARY / "inner", "config", "user.name") == IDENTITY["name"]

    notes, tip = await move_pins(tree, start)

    assert [f"its branch {tree.branch} in your checkout" in note for note in notes] == [True, True]
    assert await remove(tree)
    assert git(root / LIBRARY / "inner", "show", f"{tree.branch}:inner.txt") == "deeper"
    assert git(root, "status", "--porcelain") == ""
    patch = await diff(root, start, tip)
    assert f"+++ b/{LIBRARY}/inner/inner.txt" in patch
    assert patch.endswith("+deeper\n")


async def test_a_rewritten_commit_does_not_replace_the_one_that_was_handed_over(root, tree, start, populate):
    await populate(tree)
    await move_pins(tree, start)
    first = git(tree.path / LIBRARY, "rev-parse", "HEAD")
    git(tree.path / LIBRARY, "commit", "--amend", "--message", "Again")

    await prepare_commit(tree, start, [], env={})

    assert git(root / LIBRARY, "rev-parse", tree.branch) == first
    assert git(root / LIBRARY, "branch", "--contains", git(tree.path / LIBRARY, "rev-parse", "HEAD"))


@pytest.mark.parametrize("is_set_up_again", [True, False])
async def test_a_pin_that_a_merge_moved_is_not_moved_back(root, tree, start, populate, is_set_up_again):
    other = Worktree(root, "B")
    await create(other, start, env={})
    await populate(tree)
    await populate(other)
    _, tip = await move_pins(other, start)
    git(tree.path, "merge", tip)

    if is_set_up_again:
        await populate(tree)
    else:
        assert await prepare_commit(tree, tip, [], env={}) == Leftovers(staged=False)

    assert (tree.path / LIBRARY / "inner/inner.txt").read_text() == "deeper\n"
    assert await remove(tree)


async def test_a_pin_that_the_agent_moves_back_stays_there(tree, start, populate):
    await populate(tree)
    first = git(tree.path / LIBRARY, "rev-parse", "HEAD")
    commit_files(tree.path / LIBRARY, {"work": ""})
    await prepare_commit(tree, start, [], env={})
    git(tree.path, "commit", "--message", "Move the pin")
    git(tree.path / LIBRARY, "checkout", first)

    await populate(tree)

    assert (await prepare_commit(tree, start, [], env={})).staged
    assert git(tree.path, "rev-parse", f":{LIBRARY}") == first


async def test_a_pin_that_cannot_be_followed_is_a_problem_and_is_not_undone(tree, start, populate, sh):
    await populate(tree)
    git(tree.path, "update-index", "--cacheinfo", f"160000,{'1' * 40},{LIBRARY}")

    assert f"now pins {LIBRARY}" in (await prepare_commit(tree, start, [], env={})).problem
    assert "neither in your checkout nor at its URL" in sh(await submodule_script(tree), tree.path).stderr


@pytest.mark.parametrize("users_work", [None, "edit", "commit"])
async def test_a_landing_moves_the_users_submodules_unless_they_hold_work(root, tree, start, populate, users_work):
    await populate(tree)
    _, tip = await move_pins(tree, start)
    if users_work:
        {"edit": write_files, "commit": commit_files}[users_work](root / LIBRARY / "inner", {"inner.txt": "mine"})
    assert await move_target(root, "main", start, tip)

    notes = " ".join(await bring_submodules(root, "main", start, tip))

    assert (root / LIBRARY / "inner/inner.txt").read_text() == ("mine" if users_work else "deeper\n")
    assert bool(git(root, "status", "--porcelain")) == ("git submodule update" in notes) == bool(users_work)
    assert notes.count("on no remote") == 2


async def test_commits_of_a_submodule_that_git_itself_checked_out_keep_the_tree(tree):
    git(tree.path, "-c", "protocol.file.allow=always", "submodule", "update", "--init")
    git(tree.path / LIBRARY, "switch", "--create", "experiment")
    commit_files(tree.path / LIBRARY, {"work": ""})
    git(tree.path, "submodule", "update")
    assert not await remove(tree)
    git(tree.path / LIBRARY, "branch", "-D", "experiment")
    assert await remove(tree)


async def test_a_patch_that_renames_inside_a_submodule_applies_there(root, tree, start, populate, tmp_path):
    await populate(tree)
    git(tree.path / LIBRARY, "mv", "README.md", "MANUAL.md")
    _, tip = await move_pins(tree, start)
    (tmp_path / "patch").write_text(await diff(root, start, tip))

    git(root, "apply", tmp_path / "patch")

    assert [*root.glob("*.md"), *(root / LIBRARY).glob("*.md")] == [root / "README.md", root / LIBRARY / "MANUAL.md"]
    assert (root / LIBRARY / "inner/inner.txt").read_text() == "deeper\n"


@pytest.mark.parametrize("operation", ["merge --no-ff --no-commit mine", "rebase --exec false HEAD~", "bisect start"])
async def test_a_landing_leaves_a_submodule_in_which_the_user_is_halfway(root, tree, start, populate, sh, operation):
    await populate(tree)
    _, tip = await move_pins(tree, start)
    users = root / LIBRARY
    git(users, "switch", "--create", "mine")
    commit_files(users, {"mine": ""})
    git(users, "switch", "main")
    sh(f"git -c user.name=Me -c user.email=me@example.invalid {operation}", users)
    before = git(users, "status"), git(users, "rev-parse", "HEAD")
    assert await move_target(root, "main", start, tip)

    notes = await bring_submodules(root, "main", start, tip)

    assert (git(users, "status"), git(users, "rev-parse", "HEAD")) == before
    assert "not at its new pin" in notes[-1]
