"""After a migration, the cards that TaskPanel's loop had claimed go on where they stopped."""

import json
import os

import anyio
import pytest

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.actor import Actor
from supervisor.install.takeover.reverting import make_way
from tests.support import legacy
from tests.support.meerkat import Meerkat
from tests.support.repositories import git
from tests.support.waiting import eventually

CONVERSATION = "aaaaaaaa-0000-4000-8000-000000000002"


@pytest.fixture
def old_state(home):
    return legacy.legacy_home(home)


@pytest.fixture
def board(home, old_state, meerkat, tmp_path):
    """A board that is not the migrated installation's own, with the old loop's claims and session row on it."""
    board = Meerkat(home, tmp_path / "board")
    board.configure(CONFIG_DIR=board.root, STATE_DIR=board.root / "loop")
    board("status", env={"TASKD_RUNTIME_POINTER": str(tmp_path / "pointer")})
    (meerkat.root / ".env").write_text(f"TASKD_URL={board.pointer['url']}\nTASKD_TOKEN={board.token}\n")
    board.api("POST", "/projects", {"id": "demo", "name": "Demo"})
    queue = (old_state / "cards.queue.json").read_text()
    for number in (1, 2, 3):
        card = board.post("demo", description="RUN: touch finished", assignee="Linus", allow_dup=True)
        task = board.api("POST", f"/tasks/{card}/claim", {}, actor=Actor("claude", "Linus"))["task"]
        queue = queue.replace(f"cccccccc-0000-4000-8000-00000000000{number}", task["id"])
    (old_state / "cards.queue.json").write_text(queue)
    board.api("POST", "/tasks/DEMO-0001/move", {"to": "in_review", "no_report": True, "reason": "Delivered earlier."})
    yield board
    board.end()


def leave_session_row(board, loop):
    row = {"seg": "worker", "owner": "Linus", "owner_kind": "claude", "session_id": "old"}
    board.api("POST", "/tasks/DEMO-0001/sessions", {**row, "meta": {"kind": "card-session", "loop": str(loop)}})


@pytest.mark.parametrize("variant", ["plain", "checkout", "own state dir"])
def test_unfinished_cards_run_to_delivery_without_a_new_claim(meerkat, board, stub, home, old_state, variant):
    if variant == "checkout":
        meerkat.root = legacy.into_checkout_install(home)
    leave_session_row(board, legacy.into_own_state_dir_install(home) if variant == "own state dir" else old_state)
    (home / f".stub-agent/claude-{CONVERSATION}.json").write_text(
        json.dumps({"starts": 0, "steps": [], "tokens": [0] * 3})
    )
    claims = {card: board.task(card)["claimed_at"] for card in legacy.CARDS}

    meerkat("migrate")
    meerkat.run_until_idle()

    demo = home / "code/demo"
    assert [board.status_of(card) for card in legacy.CARDS] == ["in_review"] * 3
    assert {card: board.task(card)["claimed_at"] for card in legacy.CARDS} == claims
    assert {call["env"]["MEERKAT_CARD"]: "--resume" in call["argv"] for call in stub.calls()} == {
        "DEMO-0002": True,
        "DEMO-0003": False,
    }
    assert git(demo, "diff", "--name-only", "main", "lane/DEMO-0002").split() == ["finished", "half-done.txt"]
    assert "export.csv" in meerkat("diff", "DEMO-0001").stdout
    assert board.api("GET", "/tasks/DEMO-0001/sessions")["sessions"][0]["status"] == "failed"


def test_until_it_is_migrated_reading_warns_and_writing_refuses(meerkat, home, old_state, tmp_path):
    (meerkat.root / ".env").unlink()
    before = legacy.files_under(home)

    seen = meerkat("status")

    assert "DEMO-0002  processing" in seen.stdout
    assert str(old_state) in seen.stderr
    for command in (["add", "Card", "--dir", tmp_path], ["run"], ["tick"], ["pause"], ["run", "--home", tmp_path]):
        assert "install.sh" in meerkat(*command, expect=1).stderr
    assert legacy.files_under(home) == before


def test_the_limits_that_are_shown_before_a_migration_are_those_that_hold_after_it(meerkat, old_state):
    (meerkat.root / ".env").unlink()

    def shown():
        lists = (meerkat.json(*command)["settings"] for command in (["audit-config"], ["config", "list"]))
        return [{row["key"]: row["value"] for row in rows} for rows in lists]

    before = shown()
    assert "meerkat migrate --dry-run" in meerkat("audit-config").stdout

    assert "no budget" in meerkat("migrate").stderr

    assert before == shown()
    assert [values["MEERKAT_TASKPANEL_DAILY_BUDGET_USD"] for values in before] == [None, None]


def test_the_plan_warns_of_merges_unless_they_are_being_turned_off(meerkat, old_state):
    install = ("service", "install", "--scheduler", "none", "--dry-run")

    assert "Merge cards in auto mode" in meerkat(*install).stderr
    assert "merge only those that you accept" in meerkat(*install, "--set", "WORKFLOW=no").stderr


def test_a_loop_that_was_switched_off_starts_paused(meerkat, board, stub, home):
    legacy.load_old_units(home, None)

    meerkat("service", "install", "--scheduler", "none")

    eventually(lambda: "meerkat resume" in (meerkat.show("DEMO-0002")["waiting"] or ""))
    assert stub.calls() == []
    meerkat("resume")
    board.reaches("DEMO-0002", "in_review")


def test_we_hold_while_the_old_units_are_back_and_revert_lists_what_we_ran(meerkat, board, stub, home, old_state):
    legacy.load_old_units(home)
    meerkat("migrate")
    legacy.load_old_units(home)
    meerkat.start()

    eventually(lambda: "loaded again" in (meerkat.show("DEMO-0002")["waiting"] or ""))
    assert stub.calls() == []
    meerkat("migrate")
    assert meerkat("wait", "DEMO-0002", "DEMO-0003").stdout.count("in_review") == 2

    assert "DEMO-0003" in meerkat("migrate", "--revert").stdout
    assert (old_state / "cards.queue.json").exists()
    assert not meerkat.json("status")["supervisor"]["running"]


def test_before_the_migration_doctor_points_to_it(meerkat, board):
    first = meerkat.json("doctor", expect=1)["findings"][0]

    assert (first["check"], first["mend"]) == ("settings", "./install.sh")


def test_an_install_that_fails_after_migrating_brings_the_old_loop_back(meerkat, board, home, old_state):
    managers = legacy.load_old_units(home)
    (meerkat.root / ".env").write_text(f"TASKD_URL={board.pointer['url']}\nTASKD_TOKEN=td_{'0' * 64}\n")
    before = managers.state(), legacy.files_under(old_state), (meerkat.root / ".env.claude").read_bytes()

    said = meerkat("service", "install", "--scheduler", "none", expect=1).stderr

    assert all(words in said for words in ("denied access", "The migration is undone"))
    assert (managers.state(), legacy.files_under(old_state), (meerkat.root / ".env.claude").read_bytes()) == before


def test_an_install_that_cannot_be_undone_still_says_why_it_failed(meerkat, board, home):
    legacy.load_old_units(home).load_launchd_job("com.taskpanel.Bob.claude.patrol")  # from a file that is unknown
    (meerkat.root / ".env").write_text(f"TASKD_URL={board.pointer['url']}\nTASKD_TOKEN=td_{'0' * 64}\n")

    said = meerkat("service", "install", "--scheduler", "none", expect=1).stderr

    assert all(words in said for words in ("denied access", "The revert is not complete"))


def test_a_revert_that_is_refused_has_stopped_nothing(home, old_state):
    legacy.load_old_units(home)
    legacy.take_over(home)
    managers = legacy.load_old_units(home)
    old_state.mkdir()
    legacy.hold_lock(old_state / "session.lock", os.getppid())
    before = managers.state()

    with pytest.raises(MeerkatError, match=str(os.getppid())):
        anyio.run(make_way, home / ".meerkat-taskpanel", legacy.old_host(home), 0)

    assert managers.state() == before


def test_a_revert_stops_a_cron_line_that_came_back_at_another_place(home, old_state):
    line = f"* * * * * node {home}/.meerkat-taskpanel/src/cli/index.mjs loop run --ping-once\n".encode()
    managers = legacy.load_old_units(home, None)
    managers.add_to_crontab(line)
    legacy.take_over(home)
    managers.add_to_crontab(b"@daily backup\n" + line)

    anyio.run(make_way, home / ".meerkat-taskpanel", legacy.old_host(home), 0)

    assert managers.crontab.read_bytes() == b"@daily backup\n"
