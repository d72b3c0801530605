"""A git that is killed, runs out of room or meets a lock has given no answer, and its work can be repeated."""

import os
import subprocess

import anyio
import pytest

from supervisor.workspace import locks
from supervisor.workspace.git import GitInterrupted, WorkspaceError, try_git
from supervisor.workspace.merging.landing import merge_for_landing, move_target, retire
from supervisor.workspace.repository import current_branch, find_commit, fork_point, identity_env, is_ignored
from supervisor.workspace.worktrees.commit import commit_script, prepare_commit, was_cut_off
from supervisor.workspace.worktrees.review_copy import create_copy
from supervisor.workspace.worktrees.worktree import Worktree, create, discard_scratch
from tests.support.gits import at_call, use_reftable, wrap_git
from tests.support.repositories import commit_files, git, make_repository, write_files
from tests.support.sweeps import STRIDE
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio

KILLS = {"before": lambda: ":", "during": lambda: at_call("/^rename", 1), "after": lambda: '"$git" "$@"'}
SWEEPS = [("files", "during"), ("reftable", "during"), ("files", "before"), ("files", "after")]

# The Nth git that writes is killed, where N is in ~/countdown. So is every other git that reads, if ~/readers exists.
KILLER = """
case "$*" in
  *meerkat.note=* | *" commit "* | *" add "* | *" reset "*)
    read -r left <~/countdown && echo $((left - 1)) >~/countdown
    if [ "$left" = 1 ]; then {kill}; kill -9 $$; fi ;;
  *core.fsmonitor=*)
    if [ -s ~/readers ]; then : >~/readers; kill -9 $$; elif [ -e ~/readers ]; then echo >~/readers; fi ;;
esac
"""


def leftovers(root):
    return [path for pattern in ("*.lock", "*.new", "locked", "meerkat-write-*") for path in root.rglob(pattern)]


@pytest.mark.parametrize(("refs", "moment"), SWEEPS[::STRIDE])
async def test_a_cards_whole_way_survives_the_killing_of_each_git(home, tmp_path, sh, refs, moment):
    if refs == "reftable":
        use_reftable(home)
    root = make_repository(tmp_path / "shop", {"changed": "old\n", "gone": "old\n", "mine": "old\n"})
    start, tree, copy, scratch = git(root, "rev-parse", "HEAD"), *(Worktree(root, name) for name in ("A", "R", "L"))
    target = commit_files(root, {"other": ""})
    git(root, "branch", "unused")
    write_files(root, {"mine": "edited\n", "untracked": ""})
    countdown, kills = home / "countdown", []
    countdown.write_text("0\n")
    wrap_git(home, KILLER.format(kill=KILLS[moment]()))
    if moment == "before":
        (home / "readers").touch()

    async def surviving(step):
        """Kill the step's first git that writes. Repeat the step and kill its second, and so on until it is done."""
        for number in range(1, 20):
            countdown.write_text(f"{number}\n")
            try:
                return await step()
            except GitInterrupted as interruption:
                kills.append(interruption.message)
            finally:
                countdown.write_text("0\n")
        raise AssertionError(kills)

    async def commit():
        left = await prepare_commit(tree, start, [], env={})
        assert not left.problem
        if left.staged and (done := sh(commit_script(tree, "Work", []), tree.path)).returncode:
            assert was_cut_off(done.returncode, done.stderr), done.stderr
            raise GitInterrupted("The script was killed")

    assert await surviving(lambda: create(tree, start, env={})) == start
    write_files(tree.path, {"changed": "new\n", "new/file": "new\n"})
    (tree.path / "gone").unlink()
    await surviving(commit)
    tip = git(root, "rev-parse", tree.branch)
    await surviving(lambda: create_copy(copy, tip))
    assert git(copy.path, "diff", "--name-only", "--no-renames", start).split() == ["changed", "gone", "new/file"]
    merged = await surviving(lambda: merge_for_landing(scratch, "main", start, tip, "Land it", env={}))
    for branch in ("main", "unused"):
        assert await surviving(lambda branch=branch: move_target(root, branch, target, merged))
    for each in (copy, scratch):
        await surviving(lambda each=each: discard_scratch(each))
    assert await surviving(lambda: retire(tree, "main", env={}))

    assert len(kills) >= 12
    assert [message for message in kills if "was killed" not in message] == []
    assert git(root, "log", "-1", "--format=%P").split() == [target, tip]
    assert git(root, "status", "--short").splitlines() == ["M mine", "?? untracked"]
    assert [(root / name).read_text() for name in ("changed", "new/file", "mine")] == ["new\n", "new\n", "edited\n"]
    assert git(root, "branch").split() == ["*", "main", "unused"]
    assert [*leftovers(root), *root.glob(".worktrees/*"), *root.glob(".git/worktrees/*")] == []


@pytest.mark.parametrize(
    "fault",
    [
        "kill -9 $$",
        "echo 'fatal: write error: No space left on device' >&2; exit 128",
        "echo 'error: git-something died of signal 9' >&2; exit 1",
    ],
)
async def test_a_question_that_is_always_cut_off_is_never_answered(root, start, home, fault):
    wrap_git(home, fault)
    for question in (current_branch(root), find_commit(root, start), is_ignored(root, "a"), identity_env(root)):
        with pytest.raises(GitInterrupted) as raised:
            await question
        assert not isinstance(raised.value, WorkspaceError)


async def test_a_reader_is_run_again_only_while_it_has_handed_nothing_over(root, start, home):
    wrap_git(home, "if [ -e ~/first ]; then cat ~/first; rm ~/first; kill -9 $$; fi")
    output = bytearray()
    (home / "first").write_text("")
    assert (await try_git(root, "rev-parse", "HEAD", on_output=output.extend)).ok

    (home / "first").write_text("half")
    with pytest.raises(GitInterrupted):
        await try_git(root, "rev-parse", "HEAD", on_output=output.extend)

    assert output.decode().split() == [start, "half"]


async def test_any_other_failure_is_no_answer_either(root, start):
    (root / ".git/config").write_text("[broken")
    for question in (current_branch(root), fork_point(root, start, start), is_ignored(root, "a"), identity_env(root)):
        with pytest.raises(WorkspaceError, match="bad config"):
            await question


async def test_a_killed_merge_driver_is_no_conflict(root, card, program):
    _, start, tip = await card("A", {"README.md": "card"})
    commit_files(root, {"README.md": "user", ".gitattributes": "* merge=ours-too"})
    git(root, "config", "merge.ours-too.driver", f"{program('driver', 'kill -9 $$')} %A")
    with pytest.raises(GitInterrupted, match="was killed"):
        await merge_for_landing(Worktree(root, "L"), "main", start, tip, "Land it", env={})


async def test_a_fetch_whose_far_end_is_killed_is_no_refusal(root, program):
    with pytest.raises(GitInterrupted):
        await try_git(root, "fetch", f"--upload-pack={program('far-end', 'kill -9 $$')}", ".", "main")
    assert not (await try_git(root, "fetch", "./nowhere", "main")).ok


@pytest.mark.parametrize(
    ("hook", "is_cut_off"),
    [
        ("kill -9 $$", True),
        ("kill -9 $PPID", True),
        ("sh -c 'kill -9 $$' || exit 1", True),
        ("echo 'FAILED test_that_says[No space left on device]'; exit 137", False),
        ("kill -SEGV $$", False),
    ],
)
async def test_a_commit_that_was_cut_off_is_told_from_one_that_was_refused(tree, start, sh, program, hook, is_cut_off):
    git(tree.root, "config", "core.hooksPath", program("pre-commit", hook).parent)
    write_files(tree.path, {"work": ""})
    await prepare_commit(tree, start, [], env={})
    done = sh(commit_script(tree, "Work", []), tree.path)
    assert done.returncode
    assert was_cut_off(done.returncode, done.stderr) == is_cut_off


async def test_a_full_disk_is_not_the_agents_problem(tree, start, home):
    write_files(tree.path, {"work": "text"})
    wrap_git(home, f'case "$*" in *" add "*) exec {at_call("write", 1, "error=ENOSPC")} ;; esac')
    with pytest.raises(GitInterrupted):
        await prepare_commit(tree, start, [], env={})


async def test_a_half_registered_worktree_stops_no_other_card(root, start, home):
    half = root / ".git/worktrees/A/commondir"
    wrap_git(home, f'case "$*" in *.worktrees/A*) exec {at_call("write", 1, path=half)} ;; esac')
    with pytest.raises(GitInterrupted):
        await create(Worktree(root, "A"), start, env={})
    assert half.read_text() == ""
    await create(Worktree(root, "B"), start, env={})
    assert os.listdir(root / ".git/worktrees") == ["B"]


@pytest.fixture
def committing(home):
    """Starts a user's ``git commit``, which holds the index's lock, closed, until its editor is told to finish."""

    def begin(checkout):
        write_files(checkout, {"README.md": "the user's"})
        editor = "touch ~/editing; until [ -e ~/finish ]; do sleep 0.02; done; echo Mine >"
        process = subprocess.Popen(["git", "-c", f"core.editor={editor}", "commit", "--all", "--quiet"], cwd=checkout)
        eventually((home / "editing").exists)
        return lambda: (home / "finish").touch() or process.wait()

    return begin


async def test_the_lock_of_a_users_live_git_stays_though_ours_was_killed_meanwhile(root, home, committing):
    with locks.noting_write(locks.GitDirs.of(root)):
        finish = committing(root)
    await create(Worktree(root, "A"), "main", env={})
    assert (root / ".git/index.lock").exists()
    assert finish() == 0


async def test_a_commit_waits_for_a_users_live_git_in_the_cards_worktree(tree, start, committing):
    finish = committing(tree.path)
    with pytest.raises(GitInterrupted, match=r"index\.lock"):
        await prepare_commit(tree, start, [], env={})
    assert finish() == 0


async def test_only_a_lock_that_is_newer_than_our_call_and_open_nowhere_is_removed(root):
    older, held, ours = (root / ".git" / name for name in ("config.lock", "index.lock", "packed-refs.lock"))
    older.touch()
    os.utime(older, (1, 1))
    with locks.noting_write(locks.GitDirs.of(root)):
        ours.touch()
        await locks.clear_after_cut_off_writes(root / ".git")
        assert ours.exists()
    with held.open("w"):
        await locks.clear_after_cut_off_writes(root / ".git")
    assert [lock.exists() for lock in (older, held, ours)] == [True, True, False]


async def test_a_git_that_outlived_its_supervisor_ends_before_the_next_one_writes(root, monkeypatch):
    monkeypatch.setattr(locks, "ORPHAN_PATIENCE", 0.05)
    with locks.noting_write(locks.GitDirs.of(root)) as note:
        command = ["git", "-c", f"meerkat.note={note.name}", "update-index", "--stdin"]
        orphan = subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE)
    with orphan, anyio.fail_after(30):
        eventually((root / ".git/index.lock").exists)
        assert (await try_git(root, "reset", "--quiet")).ok
        assert orphan.wait() == -9
    assert leftovers(root) == []
