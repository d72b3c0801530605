"""The supervisor as a process: what it starts, when, and how it ends."""

import json
import shutil
import signal
import socket

import pytest

from loopstate.process import start_token
from tests.support.meerkat import Meerkat
from tests.support.processes import is_running
from tests.support.repositories import git, make_repository
from tests.support.waiting import eventually


def until(path):
    return f"until [ -e '{path}' ]; do sleep 0.02; done"


def test_30_cards_in_3_repositories_each_run_once_and_no_checkout_changes(meerkat, tmp_path, stub):
    repos = [make_repository(tmp_path / name) for name in ("api", "web", "docs")]
    for repo in repos:
        (repo / "README.md").write_text("unsaved\n")
        (repo / "untracked").touch()
        meerkat("project", "add", repo, "--verify", "test -f README.md")
    before = [git(repo, "status", "--porcelain", "--branch") for repo in repos]
    (tmp_path / "started").mkdir()
    # The first eight wait for each other, so this ends only if eight really run at once.
    body = f"RUN: touch {tmp_path}/started/$MEERKAT_CARD $MEERKAT_CARD\nAWAIT: {tmp_path}/go"
    cards = {meerkat.post(repo.name, description=body): repo for _ in range(10) for repo in repos}
    meerkat.configure(MAX_CONCURRENCY=8)

    supervisor = meerkat.start("--until-idle")
    eventually(lambda: len(list((tmp_path / "started").iterdir())) >= 8)
    assert len(meerkat.api("GET", "/tasks?status=in_progress")["tasks"]) == 8
    (tmp_path / "go").touch()

    assert supervisor.wait() == 0
    assert sorted(call["env"]["MEERKAT_CARD"] for call in stub.calls()) == sorted(cards)
    for card, repo in cards.items():
        assert meerkat.status_of(card) == "in_review"
        assert git(repo, "diff", "--name-only", "main", f"lane/{card}") == card
    assert [git(repo, "status", "--porcelain", "--branch") for repo in repos] == before


def test_an_event_wakes_the_loop_and_a_long_run_delays_no_other_card(meerkat, repo, tmp_path):
    meerkat.configure(CONTINUE_INTERVAL="1h", PING_INTERVAL=0.1)
    slow = meerkat.add(repo, "Slow", "--run", until(tmp_path / "go"))
    meerkat.start()
    eventually(lambda: meerkat.runs(slow))

    meerkat.reaches(meerkat.post("shop", meta={"run": "true"}), "in_review")

    first_beat = meerkat.task(slow)["heartbeat_at"]
    eventually(lambda: meerkat.task(slow)["heartbeat_at"] > first_beat)
    assert meerkat.api("GET", f"/tasks/{slow}/sessions")["sessions"][0]["status"] == "running"
    meerkat.api("POST", f"/tasks/{slow}/comments", {"body": "A late thought."})
    eventually(lambda: "A late thought." in (repo / f".worktrees/{slow}/.meerkat/{slow}/card.md").read_text())
    (tmp_path / "go").touch()
    meerkat.reaches(slow, "in_review")


def test_a_cancel_on_the_board_stops_the_run_even_if_events_start_no_cards(meerkat, folder, tmp_path):
    meerkat.configure(CONTINUE_INTERVAL="1h", EVENT_CONTINUE="no")
    card = meerkat.add(folder, "Slow", "--run", until(tmp_path / "never"))
    meerkat.start()
    eventually(lambda: meerkat.runs(card))

    meerkat.api("POST", f"/tasks/{card}/move", {"to": "canceled"})

    eventually(lambda: meerkat.runs(card)[0].outcome == "stopped")


def test_a_plain_folder_runs_one_card_at_a_time_in_order_of_priority(meerkat, folder):
    meerkat("project", "add", folder)
    for priority in ("low", "medium", "urgent", "high"):
        meerkat.post("plain", priority=priority, meta={"run": f"mkdir busy && echo {priority} >> order && rmdir busy"})

    meerkat.run_until_idle()

    assert (folder / "order").read_text().split() == ["urgent", "high", "medium", "low"]


def test_a_card_that_cannot_start_stays_unclaimed_and_says_why(meerkat, repo, folder):
    no_agent = meerkat.add(repo, "Needs an agent")
    missing = meerkat.add(folder, "Lost its folder", "--run", "true")
    shutil.rmtree(folder)
    meerkat.api("POST", "/projects", {"id": "far", "name": "Far"})
    unmapped = meerkat.post("far", meta={"run": "true"})
    behind = meerkat.add(repo, "Behind", "--run", "true", "--after", no_agent)

    meerkat.run_until_idle()

    waiting = {card["identifier"]: card["waiting"] for card in meerkat.json("status")["cards"]}
    assert "No agent is installed" in waiting[no_agent]
    assert f"{folder}, is missing" in waiting[missing]
    assert "meerkat project add FOLDER --name far" in waiting[unmapped]
    assert f"after {no_agent}" in waiting[behind]
    assert [(task["status"], task["claimed_by"]) for task in map(meerkat.task, waiting)] == [("todo", None)] * 4
    assert not folder.exists()


def test_a_second_supervisor_exits_1_and_names_the_first(meerkat):
    first = meerkat.start()

    assert f"pid {first.pid}" in meerkat("run", expect=1).stderr
    assert meerkat.json("status")["supervisor"] == {"running": True, "pid": first.pid}
    published = json.loads(eventually(lambda: meerkat.state.sessions.exists() and meerkat.state.sessions.read_text()))
    assert (published["phase"], published["poolPid"]) == ("running", first.pid)
    assert json.loads(meerkat.state.session_lock.read_text())["pidStart"] == start_token(first.pid)


@pytest.mark.parametrize("how", ["stop", "ctrl-c", "stop after kill"])
def test_stopping_ends_a_run_so_that_it_resumes(meerkat, repo, stub, tmp_path, how):
    card = meerkat.add(repo, "Long", "--body", f"RUN: touch begun\nAWAIT: {tmp_path}/never\n2> RUN: touch ended")
    supervisor = meerkat.start()
    eventually((repo / f".worktrees/{card}/begun").exists)

    if how == "stop after kill":
        meerkat.kill()
    if how == "ctrl-c":
        supervisor.send_signal(signal.SIGINT)
    else:
        meerkat("stop")

    assert supervisor.wait() == (-signal.SIGKILL if how == "stop after kill" else 0)
    assert not is_running(stub.calls()[0]["pid"])
    assert "meerkat run" in meerkat.show(card)["waiting"]
    meerkat.run_until_idle()
    first, second = stub.calls()
    assert first["conversation"] == second["conversation"]
    assert [run.outcome for run in meerkat.runs(card)] == ["stopped", "succeeded"]
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}").split() == ["begun", "ended"]


def test_sigterm_leaves_a_run_going_for_the_next_supervisor(meerkat, repo, stub, tmp_path):
    card = meerkat.add(repo, "Long", "--body", f"RUN: touch work\nAWAIT: {tmp_path}/go")
    meerkat.start()
    [call] = eventually(stub.calls)

    assert meerkat.kill(signal.SIGTERM) == 0
    assert is_running(call["pid"])
    (tmp_path / "go").touch()
    meerkat.run_until_idle()

    assert (meerkat.status_of(card), len(stub.calls())) == ("in_review", 1)


def test_cancel_stops_the_run_and_retry_goes_on_from_its_work(meerkat, repo, stub, tmp_path):
    card = meerkat.add(repo, "Long", "--body", f"RUN: touch begun\nAWAIT: {tmp_path}/never")
    meerkat.start()
    eventually((repo / f".worktrees/{card}/begun").exists)

    meerkat("cancel", card)

    eventually(lambda: meerkat.show(card)["phase"] is None)
    assert not is_running(stub.calls()[0]["pid"])
    assert meerkat.status_of(card) == "canceled"
    meerkat("retry", card)
    meerkat("wait", card)
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}") == "begun"


def test_tick_claims_nothing_without_a_supervisor_and_starts_cards_beside_one(meerkat, folder):
    card = meerkat.add(folder, "One", "--run", "true")

    assert meerkat.json("tick", "--dry-run")["starts"] == [card]
    assert "nothing was claimed" in meerkat("tick").stderr
    assert (meerkat.status_of(card), meerkat.task(card)["claimed_by"], meerkat.show(card)["runs"]) == ("todo", None, [])

    meerkat.configure(MAX_CONCURRENCY=0)
    meerkat.start()
    meerkat("tick", env={"MEERKAT_TASKPANEL_MAX_CONCURRENCY": "1"})
    meerkat.reaches(card, "in_review")


def test_commands_from_another_board_run_only_after_an_opt_in(meerkat, folder, home):
    card = meerkat.add(folder, "Script", "--run", "touch ran")
    guest = Meerkat(home, home / "guest")
    guest.env |= {"TASKD_URL": meerkat.pointer["url"], "TASKD_TOKEN": meerkat.token}
    guest.configure(CONFIG_DIR=guest.root)
    guest("project", "add", folder, "--name", "plain")

    guest.run_until_idle()
    assert "ALLOW_BOARD_COMMANDS" in guest.show(card)["waiting"]
    assert not (folder / "ran").exists()

    guest("config", "set", "ALLOW_BOARD_COMMANDS", "yes")
    guest.run_until_idle()
    assert (folder / "ran").exists()


def test_a_dead_remote_board_is_retried_and_never_replaced(meerkat, refusing_proxy):
    meerkat.env |= {"TASKD_URL": "http://board.invalid:9527", "HTTP_PROXY": refusing_proxy}

    assert "board.invalid" in meerkat("add", "Lost", expect=1).stderr
    assert meerkat.json("status")["board"]["reachable"] is False
    assert "tried again" in meerkat("run", "--until-idle", expect=1).stderr
    assert not (meerkat.root / ".data").exists()


@pytest.fixture
def refusing_proxy():
    """A port of ours on which nothing listens, so that a request for a remote host never leaves this machine."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def test_a_bad_setting_does_not_keep_anything_from_being_stopped(meerkat):
    supervisor = meerkat.start()
    eventually((meerkat.root / ".data/runtime.json").exists)
    (meerkat.root / ".env").write_text("TASKD_TYPO=1\n")

    meerkat("stop")

    assert supervisor.wait() == 0
    assert meerkat.json("board", "stop") == {"was_running": True}
