import errno
import shutil

import anyio
import pytest

from supervisor.workspace.git import GitInterrupted, WorkspaceError, git, try_git
from supervisor.workspace.repository import repository_root
from tests.support.processes import processes_under
from tests.support.repositories import make_repository
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio


async def test_a_failure_names_the_command_the_folder_and_gits_words(root):
    assert not (await try_git(root, "show", "nothing")).ok
    with pytest.raises(WorkspaceError, match=r"`git show` failed in .*répo.*unknown revision"):
        await git(root, "show", "nothing")


async def test_an_inherited_git_dir_does_not_redirect_us(root, start, tmp_path, monkeypatch):
    other = make_repository(tmp_path / "other", {"other": ""})
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git" / "index"))
    assert await git(root, "rev-parse", "HEAD") == start
    assert await git(root, "ls-files") == "README.md"


async def test_git_cannot_wait_for_input(root):
    assert await git(root, "stripspace", timeout=20) == ""


async def test_a_timeout_ends_git_and_a_child_that_ignores_sigterm(root, home, program):
    program("git", "(trap '' TERM; exec sleep 300) & wait")
    with pytest.raises(WorkspaceError, match=r"did not finish within 0\.2 s"):
        await git(root, "status", timeout=0.2)
    eventually(lambda: not processes_under(home))


async def test_cancellation_ends_git_and_its_children(root, home, program):
    program("git", "sleep 300 & wait")
    async with anyio.create_task_group() as group:
        group.start_soon(git, root, "status")
        await anyio.to_thread.run_sync(eventually, lambda: len(processes_under(home)) == 2)
        group.cancel_scope.cancel()
    eventually(lambda: not processes_under(home))


async def test_cancellation_while_git_is_being_started_ends_its_children_too(root, home, program):
    program("git", "sleep 300 & wait")
    async with anyio.create_task_group() as group:
        group.start_soon(git, root, "status")
        while not processes_under(home):
            await anyio.lowlevel.checkpoint()
        eventually(lambda: len(processes_under(home)) == 2)  # with the event loop held
        group.cancel_scope.cancel()
    eventually(lambda: not processes_under(home), timeout=10)


async def test_a_missing_git_is_told_from_a_missing_folder(root, monkeypatch):
    with pytest.raises(WorkspaceError, match="does not exist"):
        await git(root / "gone", "status")
    monkeypatch.setenv("PATH", str(root))
    with pytest.raises(WorkspaceError, match="git is not on PATH"):
        await repository_root(root)


async def test_a_repository_of_another_user_is_not_taken_for_a_plain_folder(root, program):
    real = shutil.which("git")
    program("git", f'GIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec "{real}" "$@"')
    with pytest.raises(WorkspaceError, match=r"another user owns it.*safe\.directory"):
        await repository_root(root)


async def test_a_full_disk_under_the_reader_of_the_output_is_no_answer(root):
    def write(chunk):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(GitInterrupted, match="No space left"):
        await git(root, "-c", "alias.slow=!echo one; sleep 60", "slow", on_output=write)
