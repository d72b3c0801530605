import pytest

from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.repository import (
    DiffSize,
    base_commit,
    current_branch,
    diff,
    diff_size,
    identity_env,
    is_ancestor,
    repository_root,
)
from tests.support.repositories import commit_files, git, make_repository, write_files

pytestmark = pytest.mark.anyio


async def test_any_folder_of_a_checkout_or_of_our_worktree_leads_to_the_checkout(root, tree, tmp_path):
    (tmp_path / "link").symlink_to(root)
    folders = [root / ":(new)" / "deep", tree.path / "sub"]
    for folder in folders:
        folder.mkdir(parents=True)
    for folder in (root, tmp_path / "link", root / ".git" / "refs", tree.path, *folders):
        assert await repository_root(folder) == root


async def test_a_users_own_worktree_is_a_checkout(root, tmp_path):
    git(root, "worktree", "add", tmp_path / "theirs")
    assert await repository_root(tmp_path / "theirs") == tmp_path / "theirs"


async def test_a_plain_folder_is_recognised_without_git(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert await repository_root(tmp_path) is None
    (tmp_path / ".git").mkdir()
    assert await repository_root(tmp_path) is None


async def test_a_folder_that_its_repository_ignores_is_plain(root):
    commit_files(root, {".gitignore": "*\n", "kept/file": ""})
    write_files(root, {"notes/today/file": ""})
    assert await repository_root(root / "notes" / "today") is None
    assert await repository_root(root / "kept") == root
    assert await repository_root(root) == root


async def test_a_bare_or_broken_repository_is_an_error(root, tmp_path):
    git(tmp_path, "init", "--bare", "bare.git")
    with pytest.raises(WorkspaceError, match="bare repository"):
        await repository_root(tmp_path / "bare.git")
    (root / ".git" / "HEAD").unlink()
    with pytest.raises(WorkspaceError, match="not a git repository"):
        await repository_root(root)


async def test_a_detached_head_has_no_branch_but_is_a_base(root, start):
    git(root, "tag", "main")
    assert await current_branch(root) == "main"
    git(root, "switch", "--detach")
    assert await current_branch(root) is None
    assert await base_commit(root, None) == start


@pytest.mark.parametrize("ref", ["nothing", "--all", "^main", "main..main", "$(x)"])
async def test_a_missing_base_is_named(root, ref):
    with pytest.raises(WorkspaceError, match="has no branch or commit") as raised:
        await base_commit(root, ref)
    assert raised.value.code == "BAD_BASE"


@pytest.mark.parametrize("ref", [None, "main"])
async def test_a_repository_with_no_commit_says_so(tmp_path, ref):
    git(tmp_path, "init", "new")
    with pytest.raises(WorkspaceError, match="no commit yet"):
        await base_commit(tmp_path / "new", ref)


async def test_an_unknown_commit_is_not_merely_no_ancestor(root, start):
    later = commit_files(root, {"a": ""})
    assert await is_ancestor(root, start, later)
    assert not await is_ancestor(root, later, start)
    with pytest.raises(WorkspaceError, match="Cannot compare"):
        await is_ancestor(root, "0" * 40, later)


async def test_only_the_missing_parts_of_an_identity_are_supplied(root, tmp_path):
    assert await identity_env(root) == {}
    anonymous = make_repository(tmp_path / "anonymous", identity=False)
    assert (await identity_env(anonymous))["GIT_AUTHOR_NAME"] == "Meerkat"
    git(anonymous, "config", "user.name", "Ada")
    assert await identity_env(anonymous) == {
        "GIT_AUTHOR_EMAIL": "meerkat@localhost",
        "GIT_COMMITTER_EMAIL": "meerkat@localhost",
    }


async def test_a_diff_is_plain_text_whatever_is_configured(root, start):
    git(root, "config", "diff.external", "false")
    git(root, "config", "color.ui", "always")
    (root / "é.txt").write_bytes(b"caf\xe9\n")
    git(root, "add", ".")
    end = commit_files(root, {})
    assert (await diff(root, start, end)).endswith("+++ b/é.txt\n@@ -0,0 +1 @@\n+caf\ufffd\n")
    assert "é.txt | 1 +\n" in await diff(root, start, end, stat=True)
    assert await diff(root, end, end) == ""


async def test_a_diffs_size_counts_binary_and_oddly_named_files_once(root):
    start = commit_files(root, {"notes.txt": "one\ntwo\n"})
    end = commit_files(root, {"notes.txt": "one\nthree\nfour\n", "logo.bin": "\0\1", "a\tb\nc\u2028d": "x\n"})

    assert await diff_size(root, start, end) == DiffSize(files=3, added=3, removed=1)
    assert await diff_size(root, end, end) == DiffSize(0, 0, 0)
