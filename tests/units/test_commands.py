import os

import pytest

from units.commands import Host
from units.service import ServiceError


def test_programs_come_from_the_hosts_path_and_not_from_ours(home):
    (home / "bin/tool").touch(mode=0o755)
    host = Host(home, {"PATH": str(home / "bin")})

    assert host.has("tool")
    assert not host.has("sh")
    with pytest.raises(ServiceError, match="sh is not on PATH"):
        host.run("sh")


def test_programs_speak_in_the_c_locale(home):
    host = Host(home, {**os.environ, "LC_ALL": "de_DE.UTF-8"})

    assert host.run("printenv", "LC_ALL").stdout == b"C\n"


def test_a_program_that_hangs_is_an_error(home):
    with pytest.raises(ServiceError, match="`sleep 600` gave no answer"):
        Host(home, os.environ).run("sleep", "600", timeout=0.05)
