"""The board may vanish, lie or be shared."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from supervisor.foundation.transport.actor import Actor
from tests.support.meerkat import Meerkat
from tests.support.processes import is_running
from tests.support.relay import BAD_ANSWERS, REFUSAL, Relay
from tests.support.waiting import eventually


@pytest.fixture
def relay(meerkat, folder):
    meerkat("project", "add", folder)
    relay = Relay(meerkat.pointer["url"])
    yield relay
    relay.end()


@pytest.fixture
def hosts(meerkat, home, relay, folder):
    """Makes a supervisor of another machine, which has the board of `meerkat` as its remote one."""
    made = []

    def make(url=relay.url, **settings):
        made.append(host := Meerkat(home, home / f"host-{len(made)}"))
        host.env |= {"TASKD_URL": url, "TASKD_TOKEN": meerkat.token, "TASKD_NO_AUTOSTART": "1"}
        host.configure(CONFIG_DIR=host.root, ALLOW_BOARD_COMMANDS="yes", PROJECT_CONCURRENCY=3, **settings)
        host.root.mkdir()
        shutil.copy(meerkat.root / "projects.json", host.root)
        host.start()
        return host

    yield make
    for host in made:
        host.end()


def long_card(meerkat, tmp_path):
    return meerkat.post("plain", description=f"RUN: touch begun\nAWAIT: {tmp_path}/go\nRUN: touch ended")


def make_stale(meerkat, card, hours):
    """Only the board's own clock ages a claim, so its file is edited."""
    with closing(sqlite3.connect(meerkat.root / ".data/meerkat-board.db")) as db, db:
        then = f"strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-{hours} hours')"
        db.execute(f"UPDATE tasks SET doc = json_set(doc, '$.heartbeat_at', {then}) WHERE identifier = ?", (card,))


def test_a_result_waits_for_the_board_and_arrives_once(meerkat, hosts, relay, stub, tmp_path):
    host, card = hosts(), long_card(meerkat, tmp_path)
    eventually(stub.calls)

    relay.fail("down")
    (tmp_path / "go").touch()
    eventually(lambda: not host.job(card).is_active)
    host.kill()
    host.start()
    [held] = host.json("status")["cards"]
    assert (meerkat.status_of(card), held["waiting"]) == ("in_progress", "Its result is on its way to the board.")
    relay.fail(None)

    meerkat.reaches(card, "in_review")
    assert (len(stub.calls()), len(meerkat.api("GET", f"/tasks/{card}/reports")["reports"])) == (1, 1)


def test_a_lost_answer_repeats_nothing(meerkat, hosts, relay, folder):
    relay.answers_to_lose = ["/claim", "/deliver", "/comments", "/move"]
    good, bad = (meerkat.post("plain", meta={"run": f"echo ran >> log; exit {code}"}) for code in (0, 1))
    host = hosts()

    meerkat.reaches(good, "in_review")
    meerkat.reaches(bad, "blocked")

    eventually(lambda: not relay.answers_to_lose)
    host("stop")
    assert (folder / "log").read_text() == "ran\nran\n"
    assert len(meerkat.api("GET", f"/tasks/{bad}/comments")["comments"]) == 1
    assert "refused" not in host.log()


def test_a_bad_answer_is_an_outage_with_a_name_and_never_an_empty_board(meerkat, hosts, relay, stub, tmp_path):
    host, card = hosts(CONTINUE_INTERVAL=0.1), long_card(meerkat, tmp_path)
    [call] = eventually(stub.calls)

    for fault, words in zip(BAD_ANSWERS, ("a web page", "broke", "HTTP 401", "HTTP 503"), strict=True):
        relay.fail(fault)
        assert words in host.json("status")["board"]["error"]
        eventually(lambda words=words: words in host.log())
        assert is_running(call["pid"])

    relay.fail(None)
    (tmp_path / "go").touch()
    meerkat.reaches(card, "in_review")
    assert len(stub.calls()) == 1


@pytest.mark.parametrize("change", ["canceled", "backlog", "taken over"])
def test_a_late_result_is_never_delivered(meerkat, hosts, relay, stub, tmp_path, change):
    host, card = hosts(), long_card(meerkat, tmp_path)
    eventually(stub.calls)
    relay.fail("down")
    (tmp_path / "go").touch()
    eventually(lambda: not host.job(card).is_active)

    if change == "taken over":
        meerkat.api("PATCH", f"/tasks/{card}", {"meta": {"meerkat_claim": "another-loop:1"}})
    else:
        meerkat.api("POST", f"/tasks/{card}/move", {"to": change})
    relay.fail(None)
    host.kill()
    host.run_until_idle()

    assert meerkat.api("GET", f"/tasks/{card}/reports")["reports"] == []


def test_a_host_that_is_cut_off_stops_its_run_before_another_takes_the_card(meerkat, hosts, relay, stub, tmp_path):
    cut_off, card = hosts(CUT_OFF_TIMEOUT=2), long_card(meerkat, tmp_path)
    [call] = eventually(stub.calls)
    other = hosts(meerkat.pointer["url"], CONTINUE_INTERVAL=0.2)

    relay.fail("down")
    eventually(lambda: not is_running(call["pid"]))
    assert other.job(card) is None
    make_stale(meerkat, card, hours=1)
    eventually(lambda: len(stub.calls()) == 2)
    relay.fail(None)
    eventually(lambda: not cut_off.job(card).is_active)
    (tmp_path / "go").touch()

    meerkat.reaches(card, "in_review")
    assert (len(stub.calls()), cut_off.job(card).result, other.job(card).result) == (2, "dropped", "passed")
    assert f"on {os.uname().nodename}" in meerkat.report(card)["conclusion"]


def test_a_host_that_was_cut_off_resumes_if_the_card_is_still_its_own(meerkat, hosts, relay, stub, tmp_path):
    host, card = hosts(CUT_OFF_TIMEOUT=2), long_card(meerkat, tmp_path)
    eventually((tmp_path / "plain/begun").exists)

    relay.fail("down")
    eventually(lambda: host.job(card).is_parked)
    relay.fail(None)

    meerkat.reaches(card, "in_review")
    assert [run.outcome for run in host.runs(card)] == ["stopped", "succeeded"]


def test_only_stale_claims_are_recovered_and_only_under_recover_stale(meerkat, folder):
    meerkat("project", "add", folder)
    holders = {"ours": ("Worker", 1), "fresh": ("Worker", 0.2), "theirs": ("Other", 1), "gone": ("Other", 7)}
    cards = {name: meerkat.post("plain", meta={"run": f"touch {name}"}) for name in (*holders, "human")}
    for name, (holder, hours) in {**holders, "human": ("Ada", 7)}.items():
        meerkat.api("POST", f"/tasks/{cards[name]}/claim", {}, Actor("human" if name == "human" else "claude", holder))
        make_stale(meerkat, cards[name], hours)

    meerkat("run", "--until-idle", env={"MEERKAT_TASKPANEL_RECOVER_STALE": "no"})
    assert not any((folder / name).exists() for name in cards)
    meerkat.run_until_idle()

    assert [name for name, card in cards.items() if meerkat.status_of(card) == "in_review"] == ["ours", "gone"]


def test_a_dead_board_is_restarted_and_one_from_a_backup_loses_no_work_and_no_event(meerkat, folder, stub, tmp_path):
    meerkat.configure(CONTINUE_INTERVAL="1h")
    meerkat("project", "add", folder)
    card, database = long_card(meerkat, tmp_path), meerkat.root / ".data/meerkat-board.db"
    supervisor = meerkat.start()
    eventually(stub.calls)
    with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(tmp_path / "backup")) as backup:
        live.backup(backup)
    (tmp_path / "go").touch()
    meerkat.reaches(card, "in_review")

    supervisor.send_signal(signal.SIGSTOP)
    dead = meerkat.pointer["pid"]
    os.kill(dead, signal.SIGKILL)
    eventually(lambda: not is_running(dead))
    for file in database.parent.glob("meerkat-board.db*"):
        file.unlink()
    shutil.copy(tmp_path / "backup", database)
    supervisor.send_signal(signal.SIGCONT)

    eventually(lambda: meerkat.pointer["pid"] != dead)
    meerkat.reaches(card, "in_review")
    meerkat.reaches(meerkat.post("plain", meta={"run": "true"}), "in_review")
    assert len(stub.calls()) == 1


def test_a_lasting_error_on_one_delivered_card_holds_up_no_other(meerkat, relay):
    cards = before, broken, after = [meerkat.post("plain", meta={"run": "true"}) for _ in range(3)]
    meerkat.configure(ALLOW_BOARD_COMMANDS="yes")
    meerkat.env |= {"TASKD_URL": relay.url, "TASKD_TOKEN": meerkat.token}
    meerkat.run_until_idle()
    meerkat("accept", *cards, "--no-wait")
    broken_id = meerkat.task(broken)["id"]
    relay.refuses = lambda path: broken_id in path

    meerkat.start()

    meerkat.reaches(before, "done")
    meerkat.reaches(after, "done")
    assert meerkat.status_of(broken) == "in_review"


def test_a_result_that_the_board_refused_needs_the_user_and_names_its_remedy(meerkat, hosts, relay):
    relay.refuses = lambda path: path.endswith("/deliver")
    host, card = hosts(), meerkat.post("plain", meta={"run": "true"})
    eventually(lambda: REFUSAL in (host.show(card)["waiting"] or ""))

    for seen in (host.show(card), *host.json("status")["cards"]):
        assert seen["needs_user"]
        wait = seen["wait"]
        assert wait.keys() >= {"code", "text", "ends_by", "until", "remedy", "detail"}
        assert (wait["code"], wait["ends_by"], wait["remedy"]) == ("result_refused", "user", f"meerkat retry {card}")


def test_a_card_whose_result_was_refused_starts_again_as_soon_as_it_is_retried(meerkat, hosts, relay):
    relay.refuses = lambda path: path.endswith("/deliver")
    host, card = hosts(CONTINUE_INTERVAL="1h"), meerkat.post("plain", meta={"run": "true"})
    eventually(lambda: REFUSAL in (host.show(card)["waiting"] or ""))
    relay.refuses = lambda path: False

    host("retry", card)

    meerkat.reaches(card, "in_review")
