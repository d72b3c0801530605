"""Real changes to a real repository. Each way back is run, and must leave nothing to report."""

import os
import subprocess

import pytest

from supervisor.evidence.outside import snapshot
from supervisor.evidence.outside.comparison import Comparison, compare_folder, save_files
from supervisor.evidence.outside.snapshot import Snapshot
from supervisor.workspace import kept
from supervisor.workspace.worktrees.worktree import Worktree
from tests.support.repositories import git, make_repository, write_files

pytestmark = pytest.mark.anyio

AS_RUN = "git -c committer.email=run-1@meerkat.invalid"
USERS_SIDE = """
git commit -q --allow-empty -m Second; git branch topic; git tag -a v1 -m One
git worktree add -q .worktrees/A -b lane/A
for n in 1 2 3 4 5 6; do git branch open$n $(git commit-tree -p HEAD -m $n HEAD^{tree}); done; git branch old1 HEAD^
echo wip >> a; echo idea > draft; git stash -qu; echo mine > notes
echo '.worktrees\n*.log' > .git/info/exclude; touch build.log
git config http.extraheader SECRET; git config remote.origin.fetch one; git config --add remote.origin.fetch two
echo true > .git/hooks/pre-push; chmod +x .git/hooks/pre-push; ln -s ../../a .git/hooks/post-merge
"""


def sh(script, cwd):
    subprocess.run(["sh", "-ec", script], cwd=cwd, check=True)


@pytest.fixture
def root(tmp_path):
    root = make_repository(tmp_path / "Ann's shop", {name: name * 9 for name in ("a", "b*", *"cdefg", "sub/h")})
    sh(USERS_SIDE, root)
    return root


@pytest.fixture
async def compare(root, tmp_path):
    seen = await snapshot.of_repository(root, snapshot.config_files(root, os.environ))
    await snapshot.add_files(seen, root)
    seen.save(tmp_path / "before.json", durable=False)
    before = Snapshot.load(tmp_path / "before.json")
    start = git(root, "rev-parse", "lane/A")
    return Comparison(root, before, "run-1", Worktree(root, "A"), lambda: "main", tmp_path / "way back", start).findings


@pytest.mark.parametrize(
    ("damage", "code", "holds", "words"),
    [
        ("git config core.bare true", "git_config_changed", False, "core.bare is now true"),
        ("git config --global user.name Bot", "git_config_changed", False, "user.name is now Bot"),
        ("git remote remove origin", "git_config_changed", False, "remote.origin.fetch was removed"),
        ("git config http.extraheader x", "git_config_changed", False, "http.extraheader has a new value"),
        ("rm -r .git/hooks", "hooks_changed", False, "post-merge was removed, pre-push was removed"),
        ("cd .git/hooks; echo x | tee pre-commit pre-push", "hooks_changed", False, "added, pre-push was changed"),
        ("git branch -D open1 topic", "refs_changed", False, "branch open1"),
        ("git switch -q topic; git branch -d main", "refs_changed", False, "branch main"),
        ("git tag -d v1", "refs_changed", False, "tag v1"),
        ("git remote set-url --push origin /else", "git_config_changed", False, "pushurl is now /else"),
        ("git config --global remote.origin.url /else", "git_config_changed", False, "url is now /else"),
        ("git tag -f v1 HEAD^", "refs_changed", False, "was moved"),
        ("git branch -D open1 open2 open3 open4 open5 open6", "refs_changed", False, "open6"),
        ("git branch -f topic HEAD^", "refs_changed", False, "lost: "),
        (f"{AS_RUN} switch topic", "refs_changed", True, "from main to topic"),
        (f"{AS_RUN} commit --allow-empty -m Mine", "target_moved", True, "Mine"),
        (f"{AS_RUN} reset --hard HEAD^", "target_moved", True, "lost: "),
        ("git stash clear", "stash_changed", False, "WIP on main"),
        ("git stash pop", "stash_changed", False, "If a run took it"),
        ("git stash pop; echo idea > .worktrees/A/draft", "stash_changed", False, "If a run took it"),
        ("git stash pop; git commit -am Mine; git -C .worktrees/A merge main", "stash_changed", False, "If a run"),
        ("git stash drop; echo other >> .worktrees/A/a", "stash_changed", False, "If a run took it"),
        ("cd .worktrees/A; git stash pop; rm draft; echo more >> a", "stash_changed", True, "in the card's work"),
        ("cd .worktrees/A; git stash pop; git restore a", "stash_changed", True, "in the card's work"),
        ("cd .worktrees/A; git stash pop; git commit -am Work; rm a draft", "stash_changed", True, "card's work"),
        ("cd .worktrees/A; echo x > c; git stash", "stash_changed", True, "left changes"),
        ("rm 'b*' sub/h", "files_gone", False, "b*, sub/h"),
        ("git rm a c d e f g", "files_gone", False, "a, c, d"),
    ],
)
async def test_damage_is_named_and_its_way_back_undoes_it(root, compare, tmp_path, damage, code, holds, words):
    sh(damage, root)

    (found,) = await compare()

    assert (found.code, found.holds) == (code, holds)
    assert words in found.what
    assert "SECRET" not in found.warning().text
    save_files(found)
    sh(found.way_back, tmp_path)
    assert await compare() == []


async def test_the_way_back_spares_a_later_commit_of_the_users(root, compare, tmp_path):
    sh(f"echo run > c; {AS_RUN} commit -am Run; echo user > d; git commit -am User", root)

    (found,) = await compare()
    sh(found.way_back, tmp_path)

    assert [(root / name).read_text() for name in "cd"] == ["c" * 9, "user\n"]


async def test_a_deleted_untracked_file_is_named_even_if_a_new_one_takes_its_inode(root, compare):
    sh("rm notes; echo other > other", root)

    assert [(each.code, each.path, each.way_back) for each in await compare()] == [("files_gone", "notes", "")]


@pytest.mark.parametrize(
    "work",
    [
        "echo x >> a; git rm -q c; git commit -qam Edit; git commit -q --amend -m Better; git tag v2; rm build.log",
        "git branch -qd topic old1; git merge -q open1; git branch -qd open1; git remote add fork /fork",
        "git update-ref refs/remotes/origin/open1 open1; git branch -qD open1",
        "git mv a renamed; echo >> renamed; mv c also; mv notes sub/; mv sub moved",
        "git switch -qc new; git add notes; git commit -qm Notes; git switch -q topic; git config branch.new.remote .",
        "git branch -m main trunk; git commit -q --allow-empty -m More; git reset -q --hard HEAD~2",
        "echo x >> a; git stash -qu; git fetch -q . main:refs/remotes/origin/main main:old1",
        "git -C .worktrees/A switch -q topic; git branch -qD lane/A; git update-ref refs/meerkat/x HEAD",
        "git switch -q --detach; git sparse-checkout set --no-cone /a; git config --unset extensions.worktreeconfig;"
        " rm .git/config.worktree",
    ],
)
async def test_ordinary_work_is_not(root, compare, work):
    sh(work, root)

    assert await compare() == []


async def test_a_configuration_that_git_cannot_read_is_named_and_nothing_else_counts_as_clean(root, compare, tmp_path):
    sh("echo '[broken' >> .git/config", root)

    broken, unseen = await compare()

    assert (broken.code, unseen.code, unseen.holds) == ("git_config_changed", "inspection_failed", True)
    save_files(broken)
    sh(broken.way_back, tmp_path)
    assert await compare() == []


async def test_too_many_refs_or_files_are_no_clean_result(compare, folder, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_REFS", 1)
    monkeypatch.setattr(snapshot, "MAX_FILES", 1)
    write_files(folder, {"a": "", "b": ""})

    found = [*await compare(), *compare_folder(folder, snapshot.of_folder(folder))]

    assert [(each.code, each.holds) for each in found] == [("inspection_failed", True)] * 2


async def test_what_was_lost_is_kept_until_it_is_old(root):
    await kept.keep_lost(root, [git(root, "rev-parse", "stash")], 100)

    for before, is_kept in ((100, True), (101, False)):
        await kept.drop_lost(root, before)
        assert bool(git(root, "for-each-ref", kept.LOST)) == is_kept
