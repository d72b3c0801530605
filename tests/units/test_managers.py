"""What every scheduler promises, under a real systemd, a real cron, a fake launchd and none at all."""

from dataclasses import replace

import pytest

from tests.support.waiting import eventually
from tests.units.helpers import make_service, start_number, starts
from units.service import NOT_INSTALLED, SCHEDULERS, ServiceError

each_scheduler = pytest.mark.parametrize("scheduler", SCHEDULERS)
each_watcher = pytest.mark.parametrize("scheduler", ["systemd", "launchd", "cron"])


def flags(state):
    return {name for name in ("installed", "loaded", "current") if getattr(state, name)}


def assert_intact(started, service):
    assert started["argv"] == list(service.argv)
    assert started["cwd"] == str(service.working_directory)
    assert started["env"].items() >= service.env.items()


@each_watcher
def test_a_killed_service_comes_back_with_awkward_text_intact_and_its_child_alive(machine, manager):
    service = make_service(machine)
    service = replace(service, argv=(*service.argv, "child"))
    manager.install(service)
    first = start_number(1, service)

    machine.kill(first["pid"])

    assert_intact(first, service)
    assert_intact(start_number(2, service), service)
    assert first["child"] in machine.processes()
    assert service.log_file.read_text() == "started\n" * 2
    assert service.log_file.stat().st_mode & 0o777 == 0o600
    assert manager.state(service).warnings == ()


@each_scheduler
def test_a_restart_leaves_children_running(machine, manager):
    service = make_service(machine, arguments=["child"])
    manager.install(service)
    first = start_number(1, service)

    manager.end_unless_owned(first)
    manager.restart(service)

    start_number(2, service)
    assert first["pid"] not in machine.processes()
    assert first["child"] in machine.processes()


@each_scheduler
def test_installing_again_runs_the_new_unit(manager, service):
    manager.install(service)
    first = start_number(1, service)
    changed = replace(service, env={**service.env, "NEW": "yes"})
    assert flags(manager.state(changed)) == {"installed", "loaded"}

    if manager.name == "cron":
        manager.stop(service)  # or its next minute could start the old script
    manager.end_unless_owned(first)
    manager.install(changed)

    assert_intact(start_number(2, service), changed)
    assert flags(manager.state(changed)) == {"installed", "loaded", "current"}


@each_scheduler
def test_a_stopped_service_stays_stopped_until_it_is_started(machine, manager, service, scheduler):
    manager.install(service)
    first = start_number(1, service)

    manager.stop(service)
    manager.stop(service)
    manager.end_unless_owned(first)

    assert first["pid"] not in machine.processes()
    assert flags(manager.state(service)) == {"installed", "current"}
    if scheduler == "systemd":  # what a login does
        machine.run("systemctl", "--user", "daemon-reload")
        machine.run("systemctl", "--user", "start", "default.target")
    elif scheduler == "launchd":
        assert machine.launchd.disabled() == ["com.meerkat.meerkat"]
    elif scheduler == "cron":
        machine.wait_for_cron()
    assert len(starts(service)) == 1

    manager.start(service)

    start_number(2, service)
    assert flags(manager.state(service)) == {"installed", "loaded", "current"}


@each_scheduler
def test_starting_a_running_service_starts_no_second_one(machine, manager, service, scheduler):
    def copies():
        alive = {pid for pid, command in machine.processes().items() if "program.py" in command}
        return alive | {int(file.suffix[1:]) for file in service.working_directory.glob("gave-way.*")}

    manager.install(service)
    first = start_number(1, service)
    if scheduler == "cron":
        machine.wait_for_cron()
    before = copies()

    manager.start(service)
    if scheduler == "cron":
        machine.wait_for_cron()

    assert copies() == before
    assert starts(service) == [first]


@each_scheduler
def test_two_services_are_independent_and_uninstalling_leaves_nothing(machine, manager, service, scheduler):
    other = make_service(machine, "meerkat-1a2b3c4d")
    manager.install(service)
    manager.install(other)
    first, second = start_number(1, service), start_number(1, other)

    manager.uninstall(service)
    manager.end_unless_owned(first)

    assert manager.state(service) == NOT_INSTALLED
    assert flags(manager.state(other)) == {"installed", "loaded", "current"}
    assert machine.processes().keys() & {first["pid"], second["pid"]} == {second["pid"]}

    manager.stop(other)
    manager.end_unless_owned(second)
    manager.uninstall(other)
    manager.uninstall(other)

    eventually(lambda: not any("program.py" in command for command in machine.processes().values()))
    assert not service.folder.exists()
    assert not other.folder.exists()
    assert [*machine.home.glob(".config/**/*meerkat*"), *machine.home.glob("Library/**/*meerkat*")] == []
    assert scheduler != "cron" or machine.crontab() is None
    assert scheduler != "launchd" or machine.launchd.loaded() == machine.launchd.disabled() == []


@each_scheduler
def test_starting_what_is_not_installed_says_how_to_install_it(manager, service):
    manager.stop(service)
    for verb in (manager.start, manager.restart):
        with pytest.raises(ServiceError, match="Run `meerkat service install"):
            verb(service)
    assert not service.folder.exists()


@pytest.mark.parametrize("scheduler", ["systemd", "cron", "none"])
def test_only_a_scheduler_that_really_runs_is_chosen(manager, scheduler):
    assert manager.chosen() == scheduler


@pytest.mark.parametrize("scheduler", ["none"])
def test_with_no_manager_the_process_gets_only_its_own_variables_and_the_user_is_warned(manager, service):
    manager.install(service)

    started = start_number(1, service)
    assert_intact(started, service)
    assert started["env"] == service.env
    assert "will not come back after a crash" in manager.state(service).warnings[0]
