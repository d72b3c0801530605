import os
import plistlib
import sys
from dataclasses import replace

import pytest

from tests.support.fake_launchctl import install_launchctl
from tests.units.helpers import describe
from units import launchctl, launchd
from units.commands import Host
from units.schedulers import choose
from units.service import ServiceError, UnitState

LABEL = "com.meerkat.meerkat"


@pytest.fixture
def fake(home):
    return install_launchctl(home / "bin", home / "launchd")


@pytest.fixture
def manager(home, fake):
    return launchd.Launchd(Host(home, os.environ))


@pytest.fixture
def service(home):
    return replace(describe(home), argv=("/bin/sleep", "600"))


def test_a_mac_gets_launchd(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert choose(Host(home, {})).name == "launchd"


def test_a_bootstrap_that_first_fails_with_error_5_is_retried_and_confirmed(fake, manager, service):
    fake.fail_bootstrap(times=2)

    manager.install(service)

    assert fake.calls()[-6:] == ["bootstrap", "print"] * 3
    assert fake.loaded() == [f"gui/{LABEL}"]


def test_a_bootstrap_that_keeps_failing_is_an_error(fake, manager, service, monkeypatch):
    monkeypatch.setattr(launchd, "BOOTSTRAP_PAUSES", (0, 0))
    fake.fail_bootstrap(times=99)

    with pytest.raises(ServiceError, match=r"exited 5 .* not running"):
        manager.install(service)

    assert manager.state(service) == UnitState(installed=True, loaded=False, current=True)


def test_reinstalling_waits_until_the_old_job_has_gone(fake, manager, service):
    manager.install(service)
    manager.install(service)

    assert fake.calls().count("bootstrap") == 2
    assert fake.loaded() == [f"gui/{LABEL}"]


def test_a_job_that_never_unloads_is_an_error(manager, service, monkeypatch):
    manager.install(service)
    monkeypatch.setattr(launchctl, "show", lambda *_: "")
    monkeypatch.setattr(launchd, "UNLOAD_SECONDS", 2)

    with pytest.raises(ServiceError, match="launchd still holds"):
        manager.install(service)


def test_without_a_desktop_the_job_goes_to_the_user_domain(fake, manager, service):
    fake.end_desktop_session()

    manager.install(service)

    assert fake.loaded() == [f"user/{LABEL}"]
    assert manager.state(service) == UnitState(installed=True, loaded=True, current=True)
    manager.stop(service)
    assert fake.loaded() == []


def test_a_damaged_plist_is_out_of_date_and_installing_repairs_it(home, manager, service):
    plist = home / f"Library/LaunchAgents/{LABEL}.plist"
    plist.parent.mkdir(parents=True)
    plist.write_text("<?xml version='1.0'?><plist><dict>")
    assert manager.state(service) == UnitState(installed=True, loaded=False, current=False)

    manager.install(service)

    assert plistlib.loads(plist.read_bytes())["Label"] == LABEL
