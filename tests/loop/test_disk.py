"""What is collected, what is kept, and what a full disk does."""

import os
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest

from loopstate.store import open_store
from supervisor.loop.machine import Clocks, notice_time
from supervisor.loop.mirror import Mirror
from tests.support.meerkat import COMMAND
from tests.support.repositories import commit_files, git, make_repository
from tests.support.sweeps import STRIDE
from tests.support.waiting import eventually, missing


def test_a_cancelled_cards_commits_and_untracked_files_outlast_the_clean_up(meerkat, repo, stub, tmp_path):
    work = "echo a > committed && git add -A && git commit -qm Work && echo b > untracked"
    card = meerkat.add(repo, "Half", "--body", f"RUN: {work}\nAWAIT: {tmp_path}/never")
    meerkat.start()
    eventually((repo / f".worktrees/{card}/untracked").exists)
    meerkat("cancel", card)
    eventually(lambda: not meerkat.job(card).is_active)
    meerkat("stop")

    meerkat("run", "--until-idle", env={"MEERKAT_TASKPANEL_RETENTION": "0.01"})

    assert list(meerkat.state.runs.iterdir()) == []
    assert git(repo, "show", f"lane/{card}:committed") == "a"
    assert (repo / f".worktrees/{card}/untracked").read_text() == "b\n"
    assert "RETENTION" in meerkat("logs", card).stdout
    assert meerkat.show(card)["runs"][0]["tokens"] > 0


def test_merged_worktrees_go_dirty_ones_stay_past_the_retention_time_and_a_low_disk_holds_new_cards(meerkat, repo):
    commit_files(repo, {".gitignore": "out\n"})
    meerkat("project", "add", repo)
    meerkat.configure(MAX_CONCURRENCY=8)
    cards = [meerkat.post("shop", meta={"run": "touch $MEERKAT_CARD"}) for _ in range(29 // STRIDE)]
    ignored = meerkat.post("shop", meta={"run": "touch out"})
    meerkat.run_until_idle()
    *merged, unmerged = cards
    git(repo, "merge", *(f"lane/{card}" for card in merged))
    (repo / f".worktrees/{merged[0]}/README.md").write_text("an edit by hand\n")
    meerkat.run_until_idle()
    assert len(os.listdir(repo / ".worktrees")) == 3

    late = meerkat.post("shop", meta={"run": "true"})
    meerkat.configure(RETENTION=0.01, MIN_FREE_DISK="1000T")
    meerkat.run_until_idle()

    assert sorted(os.listdir(repo / ".worktrees")) == [merged[0], unmerged, ignored]
    shown = meerkat.show(late)
    assert (shown["status"], "MIN_FREE_DISK" in shown["waiting"]) == ("todo", True)


def test_a_merged_worktree_is_collected_where_the_map_gives_the_projects_name_and_not_its_id(meerkat, repo):
    card = meerkat.add(repo, "One", "--run", "touch one")
    meerkat.run_until_idle()
    meerkat("cancel", card)
    meerkat.run_until_idle()
    git(repo, "merge", f"lane/{card}")
    projects = meerkat.root / "projects.json"
    projects.write_text(projects.read_text().replace('"shop"', '"The shop"'))
    meerkat.configure(RETENTION=0.01)

    meerkat.run_until_idle()

    assert not (repo / ".worktrees" / card).exists()


def test_low_memory_holds_new_cards(meerkat, folder):
    meerkat.configure(MIN_FREE_MEMORY="1000T")
    card = meerkat.add(folder, "One", "--run", "true")

    meerkat.run_until_idle()

    assert meerkat.status_of(card) == "todo"
    assert "MIN_FREE_MEMORY" in meerkat("status").stdout


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], capture_output=True).returncode:
        missing("mounting a small tmpfs needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(17 * 2**20))


def test_a_full_state_disk_loses_nothing_and_work_goes_on_once_it_clears(meerkat, small_disk, folder, stub, tmp_path):
    meerkat.root = small_disk / "root"
    meerkat.configure(CONFIG_DIR=meerkat.root, MIN_FREE_DISK=0)
    card = meerkat.add(
        folder, "Long", "--body", f"RUN: touch begun\nAWAIT: {tmp_path}/go\nBIG: 20000\nRUN: touch ended"
    )
    queued = meerkat.add(folder, "Next", "--run", "true")
    meerkat.start()
    eventually((folder / "begun").exists)

    fill(small_disk)
    (tmp_path / "go").touch()
    eventually(lambda: (folder / "ended").exists() or "full" in meerkat.log())
    (small_disk / "ballast").unlink()

    meerkat.reaches(queued, "in_review")
    [run] = meerkat.runs(card)
    assert (meerkat.status_of(card), run.outcome, run.tokens) == ("in_review", "succeeded", 3 * 1250)


def test_a_full_project_disk_blocks_no_card(meerkat, small_disk, stub, tmp_path):
    repo = make_repository(small_disk / "shop")
    meerkat.configure(MIN_FREE_DISK="1M")
    card = meerkat.add(repo, "Long", "--body", f"RUN: echo work > begun\nAWAIT: {tmp_path}/go")
    meerkat.start()
    eventually(
        lambda: meerkat.runs(card) and meerkat.runs(card)[0].tokens and (repo / f".worktrees/{card}/begun").exists()
    )

    fill(small_disk)
    (tmp_path / "go").touch()
    eventually(lambda: meerkat.job(card).is_parked or not meerkat.job(card).is_active)
    (small_disk / "ballast").unlink()

    meerkat.reaches(card, "in_review")
    assert (len(stub.calls()), meerkat.job(card).attempts) == (1, 0)


def test_an_io_error_is_outlasted(meerkat, folder, tmp_path):
    strace = shutil.which("strace") or missing("strace is not installed")
    meerkat("project", "add", folder)
    meerkat.run_until_idle()
    cards = [meerkat.post("plain", meta={"run": "echo $MEERKAT_CARD >> log"}) for _ in range(5)]
    # Every third sync of the supervisor's own database fails, from the first commit on.
    inject = ("-e", "trace=fsync,fdatasync", "-e", "inject=fsync,fdatasync:error=EIO:when=4+3")
    wrapper = [strace, "-o", "/dev/null", "-P", f"{meerkat.state.database}-wal", *inject]

    done = subprocess.run(
        [*wrapper, *COMMAND, "run", "--until-idle"], env={**os.environ, **meerkat.env}, capture_output=True
    )

    assert b"I/O error" in done.stderr
    assert [meerkat.status_of(card) for card in cards] == ["in_review"] * 5
    assert (folder / "log").read_text().split() == cards


def test_time_asleep_is_recorded_and_a_set_clock_is_not(meerkat):
    with open_store(meerkat.state) as store:
        rung = []
        bell = SimpleNamespace(ring=lambda: rung.append(True))
        context = SimpleNamespace(store=store, mirror=Mirror(), heartbeat_bell=bell, tick_bell=bell)
        now = time.time()

        notice_time(context, Clocks(now - 2, 10, 10), Clocks(now, 12, 12))
        assert rung == []
        notice_time(context, Clocks(now - 21_602, 10, 10), Clocks(now, 12, 12))
        notice_time(context, Clocks(now - 7202, 10, 10), Clocks(now, 12, 7212))

    assert meerkat.json("status")["slept_seconds"] == pytest.approx(7200)
