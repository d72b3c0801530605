import os

import pytest

from tests.units.helpers import UsersManager, describe
from units.commands import Host
from units.cron import Cron
from units.service import ServiceError

THEIRS = b"MAILTO=me\n\n# caf\xe9 \r\n0 4 * * *\tprintf '\\r' 100\\%  \n# BEGIN meerkat-1a2b3c4d service\n"
BEGIN, END = b"# BEGIN meerkat service\n", b"# END meerkat service\n"


@pytest.fixture
def scheduler():
    return "none"  # the real crontab command, and no daemon


@pytest.fixture
def manager(machine):
    return UsersManager(machine, "cron")


def test_the_users_own_lines_survive_byte_for_byte(machine, manager, service):
    machine.run("crontab", "-", input=THEIRS)

    manager.install(service)
    block = machine.crontab().removesuffix(THEIRS)
    assert block.count(b"\n") == 3

    machine.run("crontab", "-", input=THEIRS + block.replace(b"* * * * *", b"0 0 * * *") + THEIRS)
    assert not manager.state(service).current
    manager.install(service)
    assert machine.crontab() == THEIRS + block + THEIRS

    manager.uninstall(service)
    assert machine.crontab() == THEIRS + THEIRS


def test_a_block_with_damaged_markers_is_refused(machine, manager, service):
    for markers in (BEGIN, END, END + BEGIN, (BEGIN + END) * 2):
        machine.run("crontab", "-", input=markers + THEIRS)
        for verb in (manager.install, manager.uninstall):
            with pytest.raises(ServiceError, match="crontab -e"):
                verb(service)
        assert machine.crontab() == markers + THEIRS


def test_a_missing_daemon_is_a_warning(manager, service):
    manager.install(service)

    assert "No cron daemon is running" in manager.state(service).warnings[0]


@pytest.mark.parametrize("verb", ["install", "uninstall", "state"])
def test_an_unreadable_crontab_is_never_taken_for_an_empty_one(home, verb):
    (home / "bin/crontab").write_text('#!/bin/sh\necho "$@" >>"$HOME/calls"\necho "Permission denied" >&2\nexit 1\n')
    (home / "bin/crontab").chmod(0o755)

    with pytest.raises(ServiceError, match=r"Permission denied.*was not changed"):
        getattr(Cron(Host(home, os.environ)), verb)(describe(home))

    assert (home / "calls").read_text() == "-l\n"
