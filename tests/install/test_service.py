"""``meerkat service``, apart from any one manager."""

import fcntl
import os
import signal
import socket

import pytest

from tests.support.meerkat import Meerkat
from tests.support.processes import is_running
from tests.support.waiting import eventually


def state_of(meerkat):
    seen = meerkat.json("service", "status", expect=None)
    return [key for key in ("installed", "loaded", "healthy", "out_of_date") if seen[key]]


def test_status_tells_installed_loaded_healthy_and_out_of_date_apart(meerkat):
    assert state_of(meerkat) == []
    pid = meerkat.json("service", "install", "--scheduler", "none")["pid"]
    assert state_of(meerkat) == ["installed", "loaded", "healthy"]

    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_running(pid))
    assert "not healthy" in meerkat("service", "status", expect=1).stdout

    meerkat("stop")
    assert state_of(meerkat) == ["installed"]
    [unit] = (meerkat.root / "installation").glob("*.detached")
    unit.write_text("from another version")
    assert state_of(meerkat) == ["installed", "out_of_date"]


def test_two_config_roots_are_two_services_and_uninstall_keeps_the_data(meerkat, home, repo, stub, tmp_path):
    other = Meerkat(home, home / "other root")
    other.configure(CONFIG_DIR=other.root)
    names = {each.json("service", "install", "--scheduler", "none")["name"] for each in (meerkat, other)}
    meerkat("config", "set", "SANDBOX", "off")  # the stub keeps its records in the home
    card = meerkat.add(repo, "Long", "--body", f"RUN: touch work\nAWAIT: {tmp_path}/never")
    [call], board = eventually(stub.calls), meerkat.pointer["pid"]

    meerkat("service", "uninstall")

    assert len(names) == 2
    assert not is_running(call["pid"])
    eventually(lambda: not is_running(board))
    assert (state_of(meerkat), state_of(other)) == ([], ["installed", "loaded", "healthy"])
    meerkat.run_until_idle()
    assert [run.outcome for run in meerkat.runs(card)] == ["stopped", "succeeded"]


@pytest.mark.parametrize("scheduler", ["systemd", "launchd", "cron"])
def test_a_unit_keeps_the_path_and_holds_no_secret(meerkat, home, scheduler):
    secrets = {
        "ANTHROPIC_API_KEY": "sk-hush",
        "TASKD_TOKEN": "td_" + "a" * 64,
        "HTTPS_PROXY": "http://me:hush@proxy.invalid",
    }
    meerkat.configure(AGENT_ENV="ANTHROPIC_API_KEY")

    done = meerkat("service", "render", "--scheduler", scheduler, env=secrets)

    assert str(home / "bin") in done.stdout
    assert not any(secret in done.stdout for secret in ("hush", "td_a"))
    assert (done.stderr, meerkat.root.exists()) == ("", False)


@pytest.mark.parametrize(
    ("before", "expected"),
    [((), True), (("config", "set", "HOLD_ON_WARNINGS", "no"), False), (("run", "--until-idle"), False)],
    ids=["a new user", "one who has chosen", "one who has used Meerkat"],
)
def test_only_a_first_install_turns_the_guards_on(meerkat, before, expected):
    if before:
        meerkat(*before)

    done = meerkat("service", "install", "--scheduler", "none", "--no-start")

    assert ("meerkat config set SANDBOX auto" in done.stdout + done.stderr) == ("run" in before)
    settings = {row["key"]: row["value"] for row in meerkat.json("config", "list")["settings"]}
    assert settings["MEERKAT_TASKPANEL_HOLD_ON_WARNINGS"] is expected
    assert settings["MEERKAT_TASKPANEL_SANDBOX"] == ("off" if "run" in before else "auto")


def test_what_only_the_shell_has_is_saved_or_pointed_out(meerkat):
    meerkat.configure(AGENT_ENV="MY_KEY", MAX_CONCURRENCY=5)

    said = meerkat("service", "install", "--scheduler", "none", env={"MY_KEY": "hush-hush"}).stderr

    saved = (meerkat.root / ".env.claude").read_text()
    assert "MAX_CONCURRENCY=5" in saved
    assert "MY_KEY is set only in this shell" in said
    assert "hush" not in said + saved


def test_under_cron_a_second_start_leaves_quietly(meerkat):
    supervisor = meerkat.start("--under", "cron")

    assert meerkat("run", "--under", "cron").stderr == ""
    assert supervisor.poll() is None


def test_under_cron_a_wedged_loop_ends_itself(meerkat, folder):
    # A busy machine can stall a healthy loop for this long, so nothing here may need it to stay alive.
    meerkat.configure(WATCHDOG_TIMEOUT=3)
    supervisor = meerkat.start("--under", "cron")

    with meerkat.state.queue_lock.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        meerkat.add(folder, "Wedges the loop", "--run", "true")

        assert supervisor.wait(timeout=60) == 1
    assert "Timeout" in meerkat.log()


def test_under_systemd_the_loop_says_that_it_is_ready_and_alive(meerkat, folder):
    name = f"meerkat-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(30)
        card = meerkat.add(folder, "Look", "--run", 'test -z "$NOTIFY_SOCKET"')
        meerkat.env |= {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "200000"}
        meerkat.start("--under", "systemd")

        assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    meerkat.reaches(card, "in_review")


def test_a_pause_outlasts_a_restart_and_covers_only_its_scope(meerkat, repo, folder):
    held, free = (meerkat.add(place, "Card", "--run", "true") for place in (repo, folder))
    meerkat("pause", "--project", "shop")

    meerkat.run_until_idle()

    assert "meerkat resume --project shop" in meerkat.show(held)["waiting"]
    assert (meerkat.status_of(held), meerkat.status_of(free)) == ("todo", "in_review")
    meerkat.start()
    meerkat("resume")
    meerkat.reaches(held, "in_review")


def test_an_install_that_cannot_work_leaves_the_settings_and_the_service_as_they_were(meerkat, home, folder, tmp_path):
    other = Meerkat(home, home / "other root")
    other.configure(CONFIG_DIR=other.root)
    meerkat("service", "install", "--scheduler", "none")
    other("status")
    card = meerkat.add(folder, "Long", "--run", f"until [ -e {tmp_path}/go ]; do sleep 0.02; done")
    eventually(lambda: meerkat.runs(card))
    settings = [file.read_bytes() for file in sorted(meerkat.root.glob(".env*"))]

    assert card in meerkat("service", "install", "--state-dir", tmp_path / "elsewhere", expect=1).stderr
    assert "another board" in meerkat("service", "install", "--url", other.pointer["url"], expect=1).stderr

    assert state_of(meerkat) == ["installed", "loaded", "healthy"]
    (tmp_path / "go").touch()
    meerkat.reaches(card, "in_review")
    meerkat("stop")
    assert "stopped as it was" in meerkat("service", "install", "--state-dir", "/proc/none", expect=1).stderr
    assert (state_of(meerkat), meerkat.json("status")["holds"]) == (["installed"], [])
    assert [file.read_bytes() for file in sorted(meerkat.root.glob(".env*"))] == settings


def test_whoever_queues_a_card_hears_that_the_service_is_stopped(meerkat, folder):
    meerkat("project", "add", folder)
    add = ("add", "Card", "--dir", folder, "--run", "true")
    meerkat("service", "install", "--scheduler", "none")
    assert meerkat(*add).stderr == ""

    meerkat("service", "stop")

    assert "meerkat service start" in meerkat(*add).stderr
    assert "meerkat service start" in meerkat("import", "-", cwd=folder, stdin="- [ ] Another").stderr
