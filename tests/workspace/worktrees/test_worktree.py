import fcntl
import itertools
import shutil

import anyio
import pytest

from supervisor.workspace import git as git_module
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.repository import identity_env
from supervisor.workspace.worktrees.excluded import ignore_env
from supervisor.workspace.worktrees.worktree import (
    Worktree,
    create,
    create_scratch,
    discard_scratch,
    git_dirs,
    lock,
    remove,
    restore,
    unlock,
    unused_name,
)
from tests.support.repositories import commit_files, git, make_repository, write_files

pytestmark = pytest.mark.anyio


async def finished_card(root, name, files):
    tree = Worktree(root, name)
    await create(tree, "main", env={})
    return commit_files(tree.path, files)


def worktree_count(root):
    return git(root, "worktree", "list", "--porcelain").count("\nHEAD ")


async def test_a_dirty_detached_checkout_never_changes_and_no_hook_runs(root, start, snapshot, program, home):
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        program(hook, 'touch "$HOME/hook-ran"')
    git(root, "switch", "--detach")
    write_files(root, {"README.md": "edited", "staged": "", "untracked": ""})
    git(root, "add", "staged")
    git(root, "config", "branch.autoSetupMerge", "always")
    git(root, "config", "core.hooksPath", home / "bin")
    before = snapshot(root)
    tree = Worktree(root, "DEMO-0001")

    assert await create(tree, "main", env={}) == start
    assert git(tree.path, "--no-optional-locks", "status", "--short", "--branch") == "## lane/DEMO-0001"
    assert snapshot(root) == before
    assert await remove(tree)
    assert snapshot(root) == before
    assert not (home / "hook-ran").exists()


async def test_our_folders_are_excluded_once_and_the_users_rules_kept(root):
    exclude = root / ".git" / "info" / "exclude"
    exclude.write_bytes(b"caf\xe9")
    for name in ("A", "B"):
        await create(Worktree(root, name), "main", env={})
    assert exclude.read_bytes() == b"caf\xe9\n.worktrees/\n.meerkat/\n"


async def test_worktrees_stay_hidden_where_the_repository_unignores_all_folders(root):
    commit_files(root, {".gitignore": "*\n!*/\n!*.md\n"})
    await create(Worktree(root, "A"), "main", env={})
    assert git(root, "status", "--porcelain") == ""


async def test_any_identifier_gives_a_usable_name(root):
    assert await unused_name(root, "DEMO-0007") == "DEMO-0007"
    for identifier in ("../../x", "--force", "a.lock", "任务", "", "$(x) 'y' @{", "x" * 999):
        tree = Worktree(root, await unused_name(root, identifier))
        await create(tree, "main", env={})
        assert tree.path.resolve().parent == root / ".worktrees"


async def test_a_name_avoids_existing_branches_and_folders(root):
    git(root, "branch", "lane/a")
    git(root, "branch", "lane/A-2/below")
    (root / ".worktrees" / "A-3").mkdir(parents=True)
    assert await unused_name(root, "A") == "A-4"


async def test_eight_cards_come_and_go_at_once(root, start):
    async def card(number):
        tree = Worktree(root, f"C-{number}")
        for _ in range(2):
            assert await create(tree, start, env={}) == start
            assert await remove(tree)

    async with anyio.create_task_group() as group:
        for number in range(8):
            group.start_soon(card, number)
    assert worktree_count(root) == 1
    assert not list((root / ".worktrees").iterdir())


async def test_waiting_for_another_holder_of_the_lock_does_not_block_the_loop(root):
    tree = Worktree(root, "A")
    with open(root / ".git" / "meerkat.flock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with anyio.move_on_after(0.3) as waiting:
            await create_scratch(tree, "main")
    assert waiting.cancelled_caught
    assert not tree.path.exists()


async def test_a_card_starts_exactly_at_its_only_predecessor(root):
    git(root, "config", "merge.ff", "false")
    first = await finished_card(root, "A", {"a": ""})
    assert await create(Worktree(root, "B"), "main", [first], env={}) == first


async def test_predecessors_are_merged_without_identity_or_signing(tmp_path):
    root = make_repository(tmp_path / "anonymous", identity=False)
    before = [await finished_card(root, name, {name: ""}) for name in ("A", "B")]
    for key, value in {"commit.gpgsign": "true", "gpg.program": "false", "merge.ff": "only"}.items():
        git(root, "config", key, value)
    tree = Worktree(root, "C")
    for _ in range(2):
        start = await create(tree, "main", before, env=await identity_env(root))
    assert git(root, "rev-parse", tree.branch) == start
    assert git(tree.path, "ls-files").split() == ["A", "B", "README.md"]


async def test_a_conflict_between_predecessors_is_named_and_leaves_nothing(root):
    before = [await finished_card(root, name, {"both é.txt": name}) for name in ("A", "B")]
    tree = Worktree(root, "C")
    with pytest.raises(WorkspaceError, match=r"conflicts in both é\.txt"):
        await create(tree, "main", before, env={})
    assert not tree.path.exists()
    assert worktree_count(root) == 3


async def test_a_branch_named_lane_is_explained_and_the_remedy_works(root, sh):
    git(root, "branch", "lane")
    with pytest.raises(WorkspaceError, match="git branch -m lane") as raised:
        await create(Worktree(root, "A"), "main", env={})
    sh(raised.value.remedy, "/")
    await create(Worktree(root, "A"), "main", env={})


async def test_creating_again_follows_an_amended_base_but_never_drops_work(root, tree):
    git(root, "commit", "--amend", "--message", "Amended")
    assert await create(tree, "main", env={}) == git(root, "rev-parse", "main")
    work = commit_files(tree.path, {"work": ""})
    with pytest.raises(WorkspaceError, match="already holds commits"):
        await create(tree, "main", env={})
    assert git(tree.path, "rev-parse", "HEAD") == work


class Killed(BaseException):
    pass


@pytest.mark.parametrize("step", ["create", "restore", "restore after prune", "remove"])
async def test_a_step_that_is_cut_short_anywhere_can_be_repeated(root, tree, start, monkeypatch, step):
    actions = {"create": lambda: create(tree, start, env={}), "remove": lambda: remove(tree)}
    act = actions.get(step, lambda: restore(tree))
    start_git = git_module.run_briefly
    for allowed in itertools.count():
        await restore(tree)
        if step.startswith("restore"):
            shutil.rmtree(tree.path)
        if step.endswith("prune"):
            git(root, "worktree", "prune")
        calls = itertools.count()

        async def start_or_die(*args, calls=calls, allowed=allowed, **options):
            if next(calls) == allowed:
                raise Killed
            return await start_git(*args, **options)

        monkeypatch.setattr(git_module, "run_briefly", start_or_die)
        try:
            await act()
            break
        except Killed:
            await act()
        finally:
            monkeypatch.setattr(git_module, "run_briefly", start_git)
        if step == "remove":
            assert (worktree_count(root), list(tree.path.parent.iterdir())) == (1, [])
        else:
            assert git(tree.path, "status", "--short", "--branch") == "## lane/DEMO-0001"
    assert allowed > 3


async def test_restore_leaves_a_tree_alone_and_brings_back_a_deleted_one(tree):
    commit_files(tree.path, {"work": "committed"})
    write_files(tree.path, {"work": "edited"})
    assert not await restore(tree)
    assert (tree.path / "work").read_text() == "edited"
    shutil.rmtree(tree.path.parent)
    assert await restore(tree)
    assert (tree.path / "work").read_text() == "committed"


async def test_restore_says_when_the_branch_is_gone_or_in_the_users_hands(root, tree):
    await remove(tree)
    git(root, "switch", tree.branch)
    with pytest.raises(WorkspaceError, match="already"):
        await restore(tree)
    git(root, "switch", "main")
    git(root, "branch", "-D", tree.branch)
    with pytest.raises(WorkspaceError, match="lane/DEMO-0001 and its worktree are gone"):
        await restore(tree)


async def test_a_tree_that_lost_its_git_file_is_kept_and_never_taken_for_the_checkout(tree):
    (tree.path / ".git").unlink()
    with pytest.raises(WorkspaceError, match="no longer a worktree"):
        await restore(tree)
    assert not (await tree.try_git("status")).ok
    assert not await remove(tree)


async def test_a_scratch_tree_replaces_a_leftover_and_has_no_branch(root, start):
    scratch = Worktree(root, "trial")
    write_files(scratch.path, {"read-only/leftover": ""})
    (scratch.path / "read-only").chmod(0o500)
    for _ in range(2):
        await create_scratch(scratch, start)
        assert git(scratch.path, "status", "--short", "--branch") == "## HEAD (no branch)"
    for _ in range(2):
        await discard_scratch(scratch)
    assert not scratch.path.exists()
    assert git(root, "branch") == "* main"


async def test_removal_keeps_the_branch_and_the_users_unmounted_worktree(root, tree, tmp_path):
    git(root, "worktree", "add", tmp_path / "on a disk", "-b", "theirs")
    shutil.rmtree(tmp_path / "on a disk")
    work = commit_files(tree.path, {"work": ""})
    assert await remove(tree)
    assert await remove(tree)
    assert git(root, "rev-parse", tree.branch) == work
    assert worktree_count(root) == 2


@pytest.mark.parametrize(
    "work",
    [
        "echo more >> README.md",
        "git config status.showUntrackedFiles no && touch new",
        "git switch --detach && git commit --allow-empty -m unnamed",
        "git worktree lock .",
    ],
)
async def test_a_tree_that_holds_anything_of_its_own_stays(tree, sh, work):
    assert sh(work, tree.path).returncode == 0
    assert not await remove(tree)
    assert tree.path.exists()


async def test_copied_files_need_not_keep_a_tree(tree, tmp_path):
    write_files(tree.path, {".env": ""})
    assert await remove(tree, env=await ignore_env(tree, [".env"], tmp_path / "ignore"))


async def test_git_dirs_are_where_git_says(root, tree):
    assert [str(path) for path in await git_dirs(tree)] == [
        str(root / ".git"),
        git(tree.path, "rev-parse", "--absolute-git-dir"),
    ]


async def test_our_lock_stops_git_but_not_us_and_leaves_a_users_lock_alone(root, tree):
    git(root, "worktree", "lock", tree.path)
    lock(tree)
    unlock(tree)
    assert not await remove(tree)
    git(root, "worktree", "unlock", tree.path)

    lock(tree)
    link = (tree.path / ".git").rename(root.parent / "link")
    git(root, "worktree", "prune")
    link.rename(tree.path / ".git")
    assert worktree_count(root) == 2
    assert await remove(tree)
    assert worktree_count(root) == 1
