import pytest

from supervisor.workspace.worktrees.review_copy import create_copy
from supervisor.workspace.worktrees.worktree import Worktree, discard_scratch
from tests.support.repositories import commit_files, git

pytestmark = pytest.mark.anyio


async def test_a_reviewer_sees_the_diff_and_cannot_change_a_ref(root, card, snapshot, sh):
    tree, start, tip = await card("A", {"a": ""})
    before = snapshot(root), git(root, "for-each-ref")
    copy = Worktree(root, "review")
    for _ in range(2):
        await create_copy(copy, tip)
        assert git(copy.path, "status", "--short", "--branch") == "## HEAD (no branch)"
        assert git(copy.path, "diff", "--name-only", start, "HEAD") == "a"
        commit_files(copy.path, {"meddling": ""})
        sh(f"git switch -C {tree.branch}; git tag v1; git push --all --force; git gc --prune=now", copy.path)
        assert (snapshot(root), git(root, "for-each-ref")) == before
    await discard_scratch(copy)
    assert list(tree.path.parent.iterdir()) == [tree.path]


async def test_the_history_of_a_shallow_clone_can_be_read(root, tmp_path):
    tip = commit_files(root, {"a": ""})
    git(tmp_path, "clone", "--depth=1", root.as_uri(), "shallow")
    copy = Worktree(tmp_path / "shallow", "review")
    await create_copy(copy, tip)
    assert git(copy.path, "log", "--format=%H") == tip
