import pytest

from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.history import start_after_move
from supervisor.workspace.merging import merge
from supervisor.workspace.merging.landing import merge_for_landing, move_target, retire
from supervisor.workspace.merging.merge import Conflict
from supervisor.workspace.worktrees.worktree import Worktree
from tests.support.repositories import commit_files, git, write_files

pytestmark = pytest.mark.anyio


async def merged(root, start, tip, *earlier):
    scratch = Worktree(root, "landing")
    return await merge_for_landing(scratch, "main", start, tip, "Land it", env={}, earlier_starts=earlier)


async def land(root, start, tip, *earlier):
    assert await move_target(root, "main", git(root, "rev-parse", "main"), await merged(root, start, tip, *earlier))


async def test_work_is_fast_forwarded_or_merged_and_never_twice(root, card):
    (_, start, first), (_, _, second) = await card("A", {"a": ""}), await card("B", {"b": ""})
    await land(root, start, first)
    await land(root, start, second)
    assert git(root, "log", "-1", "--format=%s %P") == f"Land it {first} {second}"
    assert await merged(root, start, first) == git(root, "rev-parse", "main")


async def test_a_conflict_is_named_and_leaves_everything_clean(root, card, snapshot):
    tree, start, tip = await card("A", {"README.md": "card"})
    target = commit_files(root, {"README.md": "other card"})
    before = snapshot(root)
    with pytest.raises(Conflict, match=r"README\.md") as caught:
        await merged(root, start, tip)
    assert (caught.value.paths, caught.value.onto) == (("README.md",), target)
    assert (snapshot(root), list(tree.path.parent.iterdir())) == (before, [tree.path])


async def test_after_a_squash_each_card_of_the_stack_brings_only_its_own_changes(root, card, squash):
    _, _, first = await card("A", {"a": "A", "both": "A"})
    _, _, second = await card("B", {"both": "B"}, after=[first])
    tree, _, third = await card("C", {"both": "C"}, after=[second])
    squash(first)
    commit_files(root, {"a": "user"}, "Edit")
    await land(root, first, second)
    commit_files(root, {"both": "user"}, "Edit")
    with pytest.raises(Conflict) as caught:
        await merged(root, second, third)
    assert caught.value.paths == ("both",)
    git(tree.path, "merge", "-Xtheirs", "--no-edit", caught.value.onto)
    resolved = commit_files(tree.path, {"both": "resolved"})
    await land(root, await start_after_move(root, second, resolved, "main"), resolved, second)
    assert [(root / name).read_text() for name in ("a", "both")] == ["user", "resolved"]
    assert git(root, "log", "--format=%s", "--grep=^Work on") == "Work on B"  # replayed, and no earlier copy


async def test_signing_that_hangs_is_explained(root, card, program, monkeypatch):
    _, start, tip = await card("A", {"a": ""})
    commit_files(root, {"b": ""})
    git(root, "config", "commit.gpgsign", "true")
    git(root, "config", "gpg.program", program("signer", "exec tail -f /dev/null"))
    monkeypatch.setattr(merge, "SIGNING_TIMEOUT", 0.1)
    with pytest.raises(WorkspaceError, match="signing timed out"):
        await merged(root, start, tip)


@pytest.mark.parametrize("place", ["here", "elsewhere", "nowhere"])
async def test_the_target_moves_with_its_files_and_unrelated_work_stays(root, card, tmp_path, place):
    _, start, tip = await card("A", {"a": ""})
    checkout = tmp_path / "other" if place == "elsewhere" else root
    git(root, "config", "branch.main.mergeOptions", "--squash")
    if place != "here":
        git(root, "switch", "--create", "topic")
    if place == "elsewhere":
        git(root, "worktree", "add", checkout, "main")
    write_files(checkout, {"README.md": "edited", "staged": "", "untracked": ""})
    git(checkout, "add", "staged")
    before = git(checkout, "status", "--short")
    for _ in range(2):
        assert await move_target(root, "main", start, tip)
    assert (git(root, "rev-parse", "main"), git(checkout, "status", "--short")) == (tip, before)
    assert (checkout / "a").exists() == (place != "nowhere")


async def test_a_target_that_has_moved_is_left_alone(root, card):
    _, start, tip = await card("A", {"a": ""})
    moved = commit_files(root, {"b": ""})
    assert not await move_target(root, "main", start, tip)
    assert git(root, "rev-parse", "main") == moved


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        ("git config merge.autoStash true; echo mine > README.md", "README.md"),
        ("echo mine > new", "new"),
        ("echo mine > new; echo new >> .git/info/exclude", "new"),
        ("touch .git/index.lock", "index.lock"),
        ("touch .git/refs/heads/main.lock", "main.lock"),
        ("git merge --no-ff --no-commit lane/A", "merge is under way"),
        ("git rebase --root --exec false", "rebase is under way"),
    ],
)
async def test_what_is_in_the_way_is_named_and_untouched(root, card, snapshot, sh, obstacle, reason):
    _, start, tip = await card("A", {"README.md": "card", "new": "card"})
    sh(obstacle, root)
    before = snapshot(root)
    with pytest.raises(WorkspaceError, match=reason):
        await move_target(root, "main", start, tip)
    assert (snapshot(root), git(root, "rev-parse", "main")) == (before, start)


async def test_retiring_deletes_only_what_is_merged_and_unused(root, card):
    tree, _, tip = await card("A", {"a": ""})
    write_files(tree.path, {"notes": ""})
    assert not await retire(tree, tip, env={})
    (tree.path / "notes").unlink()
    assert await retire(tree, "main", env={})
    git(root, "switch", tree.branch)
    assert await retire(tree, tip, env={})
    assert git(root, "rev-parse", tree.branch) == tip
    git(root, "switch", "main")
    for _ in range(2):
        assert await retire(tree, tip, env={})
    assert not git(root, "branch", "--list", tree.branch)


async def test_the_target_moves_in_a_shallow_clone(root, tmp_path):
    start = commit_files(root, {"a": ""})
    git(tmp_path, "clone", "--depth=1", root.as_uri(), clone := tmp_path / "shallow")
    git(clone, "switch", "--detach")
    assert await move_target(clone, "main", start, commit_files(clone, {"b": ""}))


async def test_the_merge_is_signed_where_the_repository_signs(root, card, program):
    _, start, tip = await card("A", {"a": ""})
    commit_files(root, {"b": ""})
    signer = program("signer", r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo seal")
    git(root, "config", "commit.gpgsign", "true")
    git(root, "config", "gpg.program", signer)
    assert "gpgsig seal" in git(root, "cat-file", "commit", await merged(root, start, tip))
