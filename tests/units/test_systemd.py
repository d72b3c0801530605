import time
from pathlib import Path

import pytest

from tests.support.managers import USER
from tests.units.helpers import start_number
from units.service import NOT_INSTALLED, ServiceError
from units.systemd import START_SECONDS


@pytest.fixture
def scheduler():
    return "systemd"


def test_systemd_accepts_every_line_of_the_unit(machine, manager, service):
    manager.install(service)
    unit = machine.root / "meerkat.service"
    unit.write_text(manager.render(service))

    machine.run("systemd-analyze", "--user", "verify", "--recursive-errors=no", unit)

    shown = machine.run("systemctl", "--user", "show", "meerkat.service").stdout.decode().splitlines()
    assert set(shown) >= {
        "Type=notify",
        "WatchdogUSec=2min",
        "Restart=always",
        "StartLimitIntervalUSec=0",
        "OOMPolicy=continue",
        "LimitNOFILESoft=8192",
        "UnitFileState=enabled",
    }


def test_linger_that_cannot_be_turned_on_is_a_warning_with_its_remedy(machine, manager, service):
    machine.deny_linger()

    manager.install(service)

    state = manager.state(service)
    assert state.loaded
    assert f"sudo loginctl enable-linger {USER}" in state.warnings[0]


def test_a_start_that_fails_is_reported_at_once_and_names_the_log(manager, service):
    Path(service.argv[2]).write_text("raise SystemExit('bad setting')")
    began = time.monotonic()

    with pytest.raises(ServiceError, match="did not become ready") as raised:
        manager.install(service)

    assert time.monotonic() - began < START_SECONDS / 2
    assert str(service.log_file) in str(raised.value)
    assert "bad setting" in service.log_file.read_text()
    manager.stop(service)
    assert not manager.state(service).loaded


def test_a_manager_that_reads_units_from_elsewhere_still_runs_ours(machine, manager, service):
    elsewhere = machine.root / "elsewhere"
    elsewhere.mkdir()
    machine.env["HOME"] = str(machine.hand_over(elsewhere))

    manager.install(service)
    manager.stop(service)
    manager.start(service)

    start_number(2, service)
    manager.uninstall(service)
    assert list(machine.home.glob(".config/**/*meerkat*")) == []


def test_a_manager_that_does_not_answer_is_named_and_its_unit_can_still_be_removed(machine, manager, service):
    manager.install(service)
    del machine.env["XDG_RUNTIME_DIR"]

    assert "No systemd user manager answers" in manager.state(service).warnings[0]
    with pytest.raises(ServiceError, match="No systemd user manager answers"):
        manager.install(service)

    manager.uninstall(service)
    assert manager.state(service) == NOT_INSTALLED
    assert list(machine.home.glob(".config/**/*meerkat*")) == []
