"""The machine may sleep, and its clock may be set."""

import time
from glob import glob

import anyio
import pytest

from loopstate.store import open_store
from supervisor.loop.housekeeping.keep_awake import why_not_kept_awake
from supervisor.loop.housekeeping.sleep import Clocks, notice_time
from supervisor.loop.runtime import Runtime, Topic
from tests.loop.runs.test_recovery import under_way
from tests.support.processes import is_running
from tests.support.waiting import eventually, missing


def test_time_asleep_is_recorded_and_a_set_clock_is_not(meerkat):
    with open_store(meerkat.state) as store:
        runtime, gaps, now = Runtime(None, store), [], time.time()
        runtime.changes.on(Topic.CLOCK, gaps.append)

        notice_time(runtime, Clocks(now - 2, 10, 10), Clocks(now, 12, 12))
        assert gaps == []
        notice_time(runtime, Clocks(now - 21_602, 10, 10), Clocks(now, 12, 12))
        notice_time(runtime, Clocks(now - 7202, 10, 10), Clocks(now, 12, 7212))
        assert len(gaps) == 2

    assert meerkat.json("status")["slept_seconds"] == pytest.approx(7200)


def test_a_jump_of_the_clock_kills_no_run_and_starts_no_burst(meerkat, repo, stub, tmp_path):
    library = glob("/usr/lib/*/faketime/libfaketime.so.1") or missing("libfaketime is not installed")
    (offset := tmp_path / "offset").write_text("+0")
    meerkat.configure(MAX_CONCURRENCY=1)
    card = meerkat.add(repo, "Long", "--body", f"RUN: touch begun\nAWAIT: {tmp_path}/go")
    waiting = [meerkat.post("shop", meta={"run": "true"}) for _ in range(3)]
    faked = {"FAKETIME_TIMESTAMP_FILE": str(offset), "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    faked["FAKETIME_FORCE_MONOTONIC_FIX"] = "0"  # with it, a thread that waits for Python's lock spins
    meerkat.env |= {"LD_PRELOAD": library[0], **faked}
    meerkat.start()
    eventually((repo / f".worktrees/{card}/begun").exists)
    beat = meerkat.task(card)["heartbeat_at"]

    offset.with_suffix(".new").write_text("+6h")
    offset.with_suffix(".new").replace(offset)

    eventually(lambda: "6 h" in meerkat.log() and meerkat.task(card)["heartbeat_at"] > beat)
    assert [meerkat.status_of(each) for each in waiting] == ["todo"] * 3
    (tmp_path / "go").touch()
    meerkat.reaches(waiting[-1], "in_review")
    assert [run.outcome for run in meerkat.runs(card)] == ["succeeded"]


def test_the_machine_is_kept_awake_while_a_run_is_live_and_never_after_our_death(meerkat, repo, stub, tmp_path, home):
    for name in ("systemd-inhibit", "caffeinate"):
        (home / "bin" / name).write_text(f"#!/bin/sh\necho $$ > {tmp_path}/inhibitor\nexec cat\n")
        (home / "bin" / name).chmod(0o755)
    under_way(meerkat, repo, tmp_path)

    pid = int(eventually(lambda: (tmp_path / "inhibitor").exists() and (tmp_path / "inhibitor").read_text()))

    assert is_running(pid)
    meerkat.kill()
    eventually(lambda: not is_running(pid))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "There is no systemd-inhibit"),
        ("echo Access denied. >&2; exit 1", "systemd-inhibit is refused (Access denied)"),
        ("exec cat", None),
    ],
)
def test_a_helper_that_is_missing_or_refused_is_told_from_one_that_works(tmp_path, script, cause):
    if script:
        (tmp_path / "systemd-inhibit").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "systemd-inhibit").chmod(0o755)

    assert anyio.run(why_not_kept_awake, {"PATH": str(tmp_path)}, "linux") == cause
