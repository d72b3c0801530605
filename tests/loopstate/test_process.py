"""Recognising a process by `ps`, as on macOS. Linux's `ps` prints the same start time."""

import os
import subprocess
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from loopstate import process
from loopstate.legacy.holders import live_holders
from loopstate.paths import StateDir
from loopstate.published import Publisher, pool_pid
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def _on_macos(monkeypatch):
    monkeypatch.setattr(process, "sys", SimpleNamespace(platform="darwin"))


@pytest.mark.parametrize(("then", "now"), [("UTC0", "UTC0"), ("PST8", "NPT-5:45"), ("LINT-14", "AOE12")])
def test_a_live_supervisor_is_recognised_from_another_time_zone(tmp_path, monkeypatch, then, now):
    state = StateDir(tmp_path)
    monkeypatch.setenv("TZ", then)
    Publisher(state).take_lock()

    monkeypatch.setenv("TZ", now)

    assert pool_pid(state) == os.getpid()
    assert [holder.pid for holder in live_holders(tmp_path)] == [os.getpid()]


def test_the_token_is_the_one_that_the_node_loop_and_the_release_write(monkeypatch):
    monkeypatch.setenv("TZ", "PST8")
    theirs = subprocess.check_output(["/bin/ps", "-o", "lstart=", "-p", str(os.getpid())], text=True)

    assert process.start_token(os.getpid()) == theirs.strip()


@pytest.mark.parametrize("earlier", [timedelta(seconds=1), timedelta(minutes=10), timedelta(days=2)])
def test_an_earlier_process_with_the_same_pid_is_another(earlier):
    began = datetime.strptime(f"{process.start_token(os.getpid())} +0000", "%c %z")

    assert not process.is_same_process(os.getpid(), (began - earlier).ctime())


def test_a_process_that_only_waits_for_its_parent_is_gone():
    with subprocess.Popen(["true"]) as ended:
        eventually(lambda: process.start_token(ended.pid) is None)
