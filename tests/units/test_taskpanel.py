"""TaskPanel's units are found under any scheduler and name, stay stopped, and come back as they were."""

import pytest

from tests.support.legacy import old_host
from tests.support.managers import machine_with
from tests.support.old_managers import OldManagers
from tests.support.repositories import write_files
from units.commands import Host
from units.service import ServiceError
from units.taskpanel import loaded_old_units, rendered_old_units, restore_old_units, stop_old_units

SCHEDULERS = ["systemd", "launchd", "cron"]
OWN_LINES = b"MAILTO=me\n\n0 3 * * * backup \xff\xfe\n@daily taskctl session list --actor-kind claude\n"
BARE_JOB = b"* * * * * /usr/bin/node /opt/panel/src/cli/index.mjs loop run --ping-once --actor-kind pi\n"


@pytest.fixture
def managers(home):
    return OldManagers(home)


@pytest.fixture
def host(home, managers):
    return old_host(home)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_unit_gives_away_its_installation(home, host, managers, scheduler):
    managers.load(scheduler, home / "task panel", home / "100% state", kind="codex", agent="Ada L.")

    found = {(unit.scheduler, unit.kind, unit.config_root, unit.state_dir) for unit in loaded_old_units(host)}

    assert found == {(scheduler, "codex", home / "task panel", home / "100% state")}


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_units_are_gone_once_stopped_and_come_back_as_they_were(home, host, managers, scheduler):
    managers.add_to_crontab(OWN_LINES)
    managers.load(scheduler, home, home)
    managers.load(scheduler, home, home, kind="pi", agent="Other", jobs=["ping"])
    managers.add_to_crontab(b"# the end\n")
    before, units = managers.state(), loaded_old_units(host)

    for _ in range(2):
        stop_old_units(host, units)
        assert loaded_old_units(host) == []
        assert managers.crontab.read_bytes() == OWN_LINES + b"# the end\n"
    for _ in range(2):
        assert restore_old_units(host, units) == []
        assert managers.state() == before


def test_a_stopped_launchd_job_does_not_load_at_the_next_login(home, host, managers):
    managers.load("launchd", home, home, jobs=["session"])

    stop_old_units(host, loaded_old_units(host))

    assert list(managers.state()) == ["com.meerkat-taskpanel.Worker.claude.session.disabled"]


def test_earlier_names_are_found_and_the_board_is_left_alone(host, managers):
    for name in ("taskpanel-poll.timer", "meerkat-taskpanel-taskd.service", "meerkat.service"):
        managers.load_systemd_unit(name)
    for label in ("com.taskpanel.Bob.claude.patrol", "com.meerkat-taskpanel.taskd", "com.example.a.b.session"):
        managers.load_launchd_job(label)

    names = [unit.name for unit in loaded_old_units(host)]

    assert names == ["taskpanel-poll.timer", "com.taskpanel.Bob.claude.patrol"]


@pytest.mark.parametrize("above", [b"", b"# >>> meerkat-taskpanel (~/.claude) >>>\n"], ids=["no marker", "one marker"])
def test_a_cron_job_without_both_markers_goes_alone(host, managers, above):
    kept = above + OWN_LINES + b"#" + BARE_JOB
    managers.add_to_crontab(kept + BARE_JOB + OWN_LINES)

    stop_old_units(host, loaded_old_units(host))

    assert managers.crontab.read_bytes() == kept + OWN_LINES


def test_a_cron_job_comes_back_at_the_end_of_a_table_that_has_changed(host, managers):
    managers.add_to_crontab(OWN_LINES + BARE_JOB)
    units = loaded_old_units(host)
    managers.crontab.write_bytes(b"@daily new")

    restore_old_units(host, units)

    assert managers.crontab.read_bytes() == b"@daily new\n" + BARE_JOB


def test_rendered_units_are_evidence_and_not_loaded(home, host, managers):
    managers.load(None, home / "panel", home)

    assert loaded_old_units(host) == []
    assert {(unit.scheduler, unit.config_root) for unit in rendered_old_units(host)} == {
        (scheduler, home / "panel") for scheduler in SCHEDULERS
    }


def test_a_scheduler_that_is_absent_or_unreachable_has_no_units(home, host):
    (home / "bin/systemctl").write_text("#!/bin/sh\necho Failed to connect to bus >&2; exit 1\n")

    assert loaded_old_units(host) == []
    assert loaded_old_units(Host(home, {"PATH": str(home / "nothing")})) == []


def test_an_unreadable_crontab_is_never_taken_for_an_empty_one(host, managers):
    managers.break_crontab()

    with pytest.raises(ServiceError, match="Permission denied"):
        loaded_old_units(host)


def test_a_real_systemd_stops_and_restores_the_old_units_and_keeps_the_board():
    with machine_with("systemd", "home") as machine:

        class UsersHost(Host):
            def has(self, program):
                return program == "systemctl"

            def run(self, *argv, **_):
                return machine.run(*argv, expect=None)

        host = UsersHost(machine.home, machine.env)
        daemon = '[Service]\nExecStart=/bin/sh -c "exec sleep 99" sh --state-dir "%h/a b"\nRestart=always\n'
        daemon += "[Install]\nWantedBy=default.target\n"
        files = {f"meerkat-taskpanel-{job}.service": daemon for job in ("session", "ping", "taskd")}
        files["meerkat-taskpanel-ping.timer"] = "[Timer]\nOnActiveSec=1h\n[Install]\nWantedBy=timers.target\n"
        write_files(machine.home / ".config/systemd/user", files)
        machine.hand_over(machine.home)
        machine.run("systemctl", "--user", "enable", "--now", *(files.keys() - {"meerkat-taskpanel-ping.service"}))
        units = loaded_old_units(host)
        assert [(unit.is_enabled, unit.state_dir) for unit in units] == [(True, machine.home / "a b")] * 2

        stop_old_units(host, units)
        assert loaded_old_units(host) == []
        machine.run("systemctl", "--user", "is-active", "meerkat-taskpanel-taskd.service")

        assert restore_old_units(host, units) == []
        assert loaded_old_units(host) == units
