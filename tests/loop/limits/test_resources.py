"""What low memory and a full or failing disk do."""

import os
import shutil
import subprocess

import pytest

from tests.support.meerkat import COMMAND
from tests.support.repositories import make_repository
from tests.support.waiting import eventually, missing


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
