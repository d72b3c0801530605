"""Whatever dies, no result is lost and no card has two agents."""

import json
import os
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from loopstate.locks import take_inheritable
from tests.support.processes import end_processes_under, is_running
from tests.support.repositories import git
from tests.support.waiting import eventually


def under_way(meerkat, repo, tmp_path, *more):
    """A card whose agent has made a file, and waits for `go`."""
    card = meerkat.add(repo, "Long", "--body", "\n".join(["RUN: touch begun", f"AWAIT: {tmp_path}/go", *more]))
    meerkat.start()
    eventually((repo / f".worktrees/{card}/begun").exists)
    return card


def alone(tmp_path):
    """The second start makes this file only if the first has ended."""
    return f"2> RUN: grep -qs . /proc/$(cat {tmp_path}/pid)/cmdline || touch alone"


def started_file(meerkat, card):
    return meerkat.state.run_folder(meerkat.runs(card)[-1].id).started


def kill_keeper(meerkat, card):
    os.kill(json.loads(started_file(meerkat, card).read_text())["keeper"], signal.SIGKILL)


@pytest.mark.parametrize("ends", ["while we are away", "after the restart"])
def test_the_same_process_finishes_and_its_exit_status_and_cost_are_kept(meerkat, repo, stub, tmp_path, ends):
    card = under_way(meerkat, repo, tmp_path, "EXIT: 7")
    meerkat.kill()

    if ends == "after the restart":
        meerkat.start()
    (tmp_path / "go").touch()
    eventually(lambda: not is_running(stub.calls()[0]["pid"]))
    if ends == "while we are away":
        meerkat.start()

    meerkat.reaches(card, "in_review")
    [run] = meerkat.runs(card)
    assert (run.exit_code, run.tokens, run.cost_usd, len(stub.calls())) == (7, 2500, pytest.approx(0.00762), 1)


def test_a_dead_keepers_survivors_are_ended_before_the_conversation_resumes(meerkat, repo, stub, tmp_path):
    card = under_way(meerkat, repo, tmp_path, "IGNORE_TERM", alone(tmp_path))
    (tmp_path / "pid").write_text(str(stub.calls()[0]["pid"]))

    kill_keeper(meerkat, card)

    meerkat.reaches(card, "in_review")
    first, second = stub.calls()
    assert (first["conversation"], first["cwd"]) == (second["conversation"], second["cwd"])
    assert [run.outcome for run in meerkat.runs(card)] == ["lost", "succeeded"]
    assert meerkat.runs(card)[0].tokens > 0
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}").split() == ["alone", "begun"]


def test_after_a_reboot_a_reused_pid_is_spared_and_a_refused_conversation_starts_anew(
    meerkat, repo, stub, tmp_path, home
):
    card = meerkat.add(
        repo, "Long", "--body", f"RUN: touch begun\nSAY: Half-way there.\nRUN: touch waits\nAWAIT: {tmp_path}/go"
    )
    meerkat.start()
    eventually((repo / f".worktrees/{card}/waits").exists)
    end_processes_under(home)
    for memory in (home / ".stub-agent").glob("claude-*.json"):
        memory.unlink()
    (tmp_path / "go").touch()
    with subprocess.Popen(["tail", "-f", "/dev/null"]) as bystander:
        record = json.loads(started_file(meerkat, card).read_text())
        started_file(meerkat, card).write_text(json.dumps({**record, "pid": bystander.pid, "keeper": bystander.pid}))
        meerkat.state.session_lock.write_text(json.dumps({"pid": bystander.pid, "pidStart": "1"}))

        meerkat.run_until_idle()

        assert bystander.poll() is None
        bystander.kill()
    first, refused, fresh = stub.calls()
    assert meerkat.status_of(card) == "in_review"
    assert refused["conversation"] == first["conversation"] != fresh["conversation"]
    assert all(words in fresh["prompt"] for words in ("\nLong\n", "has begun before", "Half-way there."))


def test_an_agent_that_outlives_its_claim_is_never_joined_by_a_second(meerkat, repo, stub, tmp_path):
    card = under_way(meerkat, repo, tmp_path, "IGNORE_TERM", alone(tmp_path))
    (tmp_path / "pid").write_text(str(stub.calls()[0]["pid"]))

    meerkat.api("POST", f"/tasks/{card}/move", {"to": "todo"})
    with ThreadPoolExecutor() as threads:
        list(threads.map(meerkat, ["tick", "tick"]))

    meerkat.reaches(card, "in_review")
    assert len(stub.calls()) == 2
    assert git(repo, "show", "--format=", "--name-only", f"lane/{card}").split() == ["alone", "begun"]


def test_a_process_that_cannot_be_identified_holds_the_card_and_is_named_but_not_killed(meerkat, folder):
    card = meerkat.add(folder, "Held", "--run", "true")
    lock = take_inheritable(meerkat.state.card_lock(meerkat.task(card)["id"]))
    with subprocess.Popen(["tail", "-f", "/dev/null"], pass_fds=[lock]) as stranger:
        os.close(lock)
        meerkat.start()

        eventually(lambda: f"tail (pid {stranger.pid})" in (meerkat.show(card)["waiting"] or ""))
        assert (stranger.poll(), meerkat.runs(card)) == (None, [])
        stranger.kill()
    meerkat.reaches(card, "in_review")


@pytest.mark.parametrize("damage", ["garbage", "a page", "too new"])
def test_a_database_that_we_cannot_read_is_refused_and_left_as_it_is(meerkat, folder, damage):
    meerkat.add(folder, "One", "--run", "true")
    meerkat.run_until_idle()
    with closing(sqlite3.connect(meerkat.state.database)) as db:
        [(page,)] = db.execute("SELECT (rootpage - 1) * 4096 FROM sqlite_schema WHERE name = 'jobs'")
    content = bytearray(meerkat.state.database.read_bytes())
    where = {"garbage": slice(0, 4096), "a page": slice(page, page + 4096), "too new": slice(63, 64)}[damage]
    content[where] = b"\x63" * (where.stop - where.start)
    meerkat.state.database.write_bytes(content)

    said = meerkat("run", expect=1).stderr

    assert all(
        words in said for words in ("state.db", "left as it is", "Upgrade" if damage == "too new" else "Restore")
    )
    assert meerkat.state.database.read_bytes() == content
