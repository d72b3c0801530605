import os

import pytest

from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.worktrees.commit import (
    Leftovers,
    check_signing,
    commit_script,
    has_changes,
    head,
    prepare_commit,
)
from supervisor.workspace.worktrees.excluded import ignore_env
from supervisor.workspace.worktrees.worktree import git_dirs
from tests.support.processes import processes_under
from tests.support.repositories import commit_files, git, make_repository, write_files
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio


@pytest.fixture
def after(tree, start, tmp_path, sh):
    """Runs a script as the agent, beside a copied ``.env`` and ``keys``, and prepares the commit."""

    async def run(script):
        write_files(tree.path, {".env": "secret", "keys/one": "secret", ".meerkat/brief": ""})
        env = await ignore_env(tree, [".env", "keys"], tmp_path / "ignore")
        done = sh(f"set -e; {script}", tree.path, os.environ | env)
        assert done.returncode == 0, done.stderr
        return await prepare_commit(tree, start, [".env", "keys"], env=env)

    return run


def staged(tree):
    return git(tree.path, "diff", "--cached", "--name-only").split()


async def test_what_the_agent_left_is_staged_despite_a_stale_lock(tree, after):
    (await git_dirs(tree))[1].joinpath("index.lock").touch()
    assert await after("echo new > ./-n; rm README.md") == Leftovers(True, None, ())
    assert staged(tree) == ["-n", "README.md"]


async def test_the_agents_own_commits_are_kept(tree, start, after):
    assert await after("echo a > a; git add -A; git commit -m Mine") == Leftovers(False, None, ())
    assert git(tree.path, "log", "-1", "--format=%H %s") == f"{await head(tree)} Mine"
    assert await has_changes(tree, start)


async def test_commits_that_cancel_out_are_no_change(tree, start, after):
    await after("echo a > a; git add a; git commit -m Do; git revert --no-edit HEAD")
    assert not await has_changes(tree, start)


@pytest.mark.parametrize("leave", ["git switch -c mine", "git switch --detach", "git branch -m renamed"])
async def test_the_branch_follows_an_agent_that_left_it(tree, after, leave):
    leftovers = await after(f"{leave}; git commit --allow-empty -m Mine; echo a > a")
    assert leftovers.staged
    assert "lane/DEMO-0001 was moved" in leftovers.notes[0]
    assert git(tree.path, "log", "-1", "--format=%s", tree.branch) == "Mine"
    assert git(tree.path, "branch", "--show-current") == tree.branch


@pytest.mark.parametrize("leave", ["git switch --detach HEAD~", "git switch --orphan new"])
async def test_the_branch_stays_where_following_would_lose_commits(tree, after, leave):
    work = commit_files(tree.path, {"work": ""})
    assert "Switch back to lane/DEMO-0001" in (await after(leave)).problem
    assert git(tree.path, "rev-parse", tree.branch) == work


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("git merge main", "merge unfinished, with conflicts in both"),
        ("git rebase main", "rebase unfinished"),
        ("git cherry-pick main", "cherry-pick unfinished"),
        ("git merge --squash main", "conflicts in both"),
    ],
)
async def test_conflict_markers_are_never_staged(root, tree, after, command, words):
    commit_files(root, {"both": "theirs"})
    commit_files(tree.path, {"both": "ours"})
    leftovers = await after(f"! {command}")
    assert not leftovers.staged
    assert words in leftovers.problem
    assert git(tree.path, "ls-files", "--unmerged")


@pytest.mark.parametrize(
    "leak",
    [
        "git add -f .env .meerkat",
        "git add -f . ; git commit -m All",
        "git add -f keys; git commit -m In; git rm -r --cached keys; git commit -m Out",
        "printf '!.env\\n!keys\\n!.meerkat\\n' > .gitignore",
        "git switch -c side; git commit --allow-empty -m Side; git switch -; "
        "git merge --no-ff --no-commit side; git add -f .env; git commit -m Merge",
    ],
)
async def test_a_copied_file_is_never_committed(tree, after, leak):
    leftovers = await after(f"echo work > work; {leak}")
    assert (leftovers.staged, leftovers.problem) == (True, None)
    assert bool(leftovers.notes) == ("commit" in leak)
    git(tree.path, "commit", "--message", "Work")
    ever = {line.partition(" ")[2] for line in git(tree.path, "rev-list", "--objects", tree.branch).splitlines()}
    assert ever - {"", ".gitignore"} == {"README.md", "work"}
    assert (tree.path / ".env").read_text() == (tree.path / "keys" / "one").read_text() == "secret"


@pytest.mark.parametrize("then", ["true", "git add -A", "git add -A; git commit -m Pointer"])
async def test_a_nested_repository_goes_back_to_the_agent(tree, after, then):
    make_repository(tree.path / "apps" / "new")
    assert "repository of its own is in apps/new" in (await after(then)).problem


async def test_a_repository_inside_an_ignored_folder_is_no_problem(tree, after):
    make_repository(tree.path / ".venv" / "src" / "dependency")
    assert await after("true") == Leftovers(False, None, ())


@pytest.fixture
def signer(root, program):
    def configure(body):
        git(root, "config", "commit.gpgsign", "yes")
        git(root, "config", "gpg.program", program("signer", body))

    return configure


async def test_signing_is_not_tried_where_it_is_off(root, tree, signer):
    signer("exit 1")
    git(root, "config", "commit.gpgsign", "false")
    await check_signing(tree, env=os.environ)


async def test_signing_is_tried_under_exactly_the_given_environment(tree, start, signer, monkeypatch):
    signer('cat >/dev/null; [ "$UNLOCKED" ] && printf "\\n[GNUPG:] SIG_CREATED \\n" >&2 && echo signature')
    without = dict(os.environ)
    monkeypatch.setenv("UNLOCKED", "1")
    await check_signing(tree, env=os.environ)
    with pytest.raises(WorkspaceError, match=r"(?s)commit signing failed.*passphrase.*commit\.gpgsign false") as raised:
        await check_signing(tree, env=without)
    assert raised.value.remedy.endswith(" config commit.gpgsign false")
    assert await head(tree) == start


async def test_a_passphrase_prompt_times_out_with_its_cause(tree, signer, home):
    signer("sleep 300")
    with pytest.raises(WorkspaceError, match=r"commit signing timed out.*passphrase.*Unlock"):
        await check_signing(tree, env=os.environ, timeout=0.3)
    eventually(lambda: not processes_under(home))


@pytest.fixture
def commit_with_hook(root, tree, sh, program):
    def commit(hook, script):
        program(root / ".git/hooks" / hook, script)
        done = sh(commit_script(tree, "Work", [".env", "keys"]), tree.path)
        assert done.returncode == 0, done.stderr

    return commit


async def test_a_file_that_a_hook_renames_stays_on_the_branch(tree, after, commit_with_hook):
    await after("echo new > Draft")
    commit_with_hook("pre-commit", "mv Draft final")
    assert git(tree.path, "ls-tree", "--name-only", "HEAD").split() == ["README.md", "final"]


async def test_a_private_file_that_the_base_tracks_is_not_amended_in(tree, commit_with_hook):
    start = commit_files(tree.path, {".env": "sample"})
    write_files(tree.path, {".env": "secret", "work": ""})
    await prepare_commit(tree, start, [".env"], env={})
    commit_with_hook("pre-commit", "echo fixed > work")
    assert git(tree.path, "show", "HEAD:.env", "HEAD:work") == "samplefixed"


async def test_a_branch_that_a_hook_switches_to_is_not_amended(root, start, after, commit_with_hook):
    git(root, "branch", "pages")
    await after("echo new > work")
    commit_with_hook("post-commit", "git switch --quiet pages && echo built > README.md")
    assert git(root, "rev-parse", "pages") == start
