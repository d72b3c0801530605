import shutil

import pytest

from supervisor.workspace.merging.merge import Conflict
from supervisor.workspace.merging.stacking import own_start, restack, unlanded
from tests.support.repositories import commit_files, git, write_files

pytestmark = pytest.mark.anyio


def changed(tree, start):
    return git(tree.root, "diff", "--name-only", start, tree.branch).split()


async def test_only_predecessors_whose_work_is_missing_are_unlanded(root, card, squash):
    _, _, first = await card("A", {"a": "A"})
    _, _, second = await card("B", {"a": "B"}, after=[first])
    _, _, third = await card("C", {"c": ""}, after=[second])
    squash(second)
    assert await unlanded(root, [first, second, third], "main") == [third]


async def test_a_reworked_predecessor_is_merged_in_once(root, card):
    before, _, first = await card("A", {"a": "draft"})
    commit_files(root, {"early": ""})
    tree, start, tip = await card("B", {"b": ""}, after=[first])
    assert await restack(tree, start, ["main", first], env={}) == start
    onto = [commit_files(root, {"late": ""}), commit_files(before.path, {"a": "final"})]
    new_start = await restack(tree, start, onto, env={})
    result = git(root, "rev-parse", tree.branch)
    assert git(root, "log", "-1", "--format=%P", result) == f"{tip} {new_start}"
    assert (changed(tree, new_start), (tree.path / "a").read_text()) == (["b"], "final")
    assert await restack(tree, start, onto, env={}) == new_start
    assert git(root, "rev-parse", tree.branch) == result


@pytest.mark.parametrize("tree_is_gone", [False, True])
async def test_own_commits_follow_a_rewritten_predecessor_even_from_a_stale_start(root, card, squash, tree_is_gone):
    before, _, first = await card("A", {"a": "draft"})
    tree, start, _ = await card("B", {"b": "1"}, {"b": "2"}, after=[first])
    if tree_is_gone:
        shutil.rmtree(tree.path)
    for version in ("second", "third"):
        write_files(before.path, {"a": version})
        git(before.path, "commit", "--all", "--amend", "--no-edit")
        assert changed(tree, await restack(tree, start, ["main", before.branch], env={})) == ["b"]
    base = squash(before.branch)
    for _ in range(2):
        assert await restack(tree, start, ["main"], env={}) == base
        assert git(root, "log", "--format=%s", f"main..{tree.branch}") == "Work on B\nWork on B"
    assert tree_is_gone or not git(tree.path, "status", "--short")


@pytest.mark.parametrize("paths", [("b",), ()])
async def test_a_conflict_or_uncommitted_work_leaves_the_card_as_it_was(root, card, paths):
    tree, start, tip = await card("B", {"b": "card"})
    base = commit_files(root, {"b" if paths else "other": "user"})
    write_files(tree.path, {} if paths else {"b": "unsaved"})
    before = git(tree.path, "diff", "HEAD")
    with pytest.raises(Conflict) as caught:
        await restack(tree, start, ["main"], env={})
    assert (caught.value.paths, caught.value.onto) == (paths, base)
    assert (git(tree.path, "rev-parse", "HEAD"), git(tree.path, "diff", "HEAD")) == (tip, before)
    assert list(tree.path.parent.iterdir()) == [tree.path]


@pytest.mark.parametrize("other", ["main", "lane/A"])
async def test_what_an_agent_merged_is_not_its_own_work(root, card, other):
    before, _, first = await card("A", {"a": "draft"})
    tree, start, tip = await card("B", {"b": ""}, after=[first])
    commit_files(root, {"late": ""})
    commit_files(before.path, {"a": "final"})
    others = ["main", before.branch]
    assert await own_start(root, start, tip, others) == start
    git(tree.path, "merge", "--no-edit", other)
    start = await own_start(root, start, git(root, "rev-parse", tree.branch), others)
    git(root, "gc", "--prune=now")
    assert changed(tree, start) == ["b"]
    assert changed(tree, await restack(tree, start, others, env={})) == ["b"]
