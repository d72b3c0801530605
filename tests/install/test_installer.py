"""install.sh, really building its environments, on a machine with no service manager."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from supervisor.install.bootstrap import requirement
from tests.support.checkouts import copy_checkout, pip_environment
from tests.support.processes import is_running, processes_under
from tests.support.waiting import eventually


@dataclass
class Installer:
    checkout: Path
    home: Path

    def __call__(self, *flags, expect=0):
        env = {**os.environ, **pip_environment(), "TASKD_PORT": "0"}
        done = subprocess.run([self.checkout / "install.sh", *flags], env=env, input="", capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    def status(self):
        command = [self.home / "bin/meerkat", "service", "status", "--json"]
        return json.loads(subprocess.run(command, capture_output=True).stdout)

    def versions(self):
        return set((self.home / ".local/share/meerkat/versions").iterdir())

    def edit(self, file, old, new):
        text = (self.checkout / file).read_text()
        assert old in text
        (self.checkout / file).write_text(text.replace(old, new, 1))


@pytest.fixture
def install(home, tmp_path):
    (home / "bin/python3").symlink_to(os.path.realpath(sys.executable))
    return Installer(copy_checkout(tmp_path / "the checkout"), home)


@pytest.mark.timeout(480)
def test_install_upgrade_rollback_and_uninstall(install, meerkat, repo, stub, home, tmp_path):
    assert "will not come back after a crash" in install("--scheduler", "none", "--claim-unassigned=no")
    assert "CLAIM_UNASSIGNED=no" in (meerkat.root / ".env.claude").read_text()
    [first] = install.versions()
    meerkat("config", "set", "SANDBOX", "off")  # the stub keeps its records in the home
    card = meerkat.add(repo, "Long", "--body", f"RUN: touch work\nAWAIT: {tmp_path}/go")
    [call] = eventually(stub.calls)
    before = install.status()

    install.edit("supervisor/__init__.py", '__version__ = "', '__version__ = "1')
    install()

    upgraded = install.status()
    assert (upgraded["healthy"], upgraded["out_of_date"], upgraded["pid"] != before["pid"]) == (True, False, True)
    assert is_running(call["pid"])
    [second] = install.versions() - {first}
    assert first.exists(), "the run's keeper still uses it"

    # This version moves the database to a format that the last one cannot read, and then crashes.
    install.edit("loopstate/database.py", ")\nSCHEMA_VERSION", '"CREATE TABLE newer (x)",\n)\nSCHEMA_VERSION')
    install.edit(
        "supervisor/loop/daemon.py",
        "runtime, tasks = Runtime(config, store), anyio.create_task_group()",
        "raise RuntimeError('broken build')",
    )
    said = install(expect=1)

    assert "broken build" in said
    assert "Rolled back" in said
    assert install.status()["healthy"]
    assert str(second) in (home / "bin/meerkat").read_text()
    with closing(sqlite3.connect(meerkat.state.database)) as db:
        assert db.execute("SELECT name FROM sqlite_master WHERE name = 'newer'").fetchall() == []
    (tmp_path / "go").touch()
    meerkat.reaches(card, "in_review")
    assert [each["env"]["MEERKAT_CARD"] for each in stub.calls()].count(call["env"]["MEERKAT_CARD"]) == 1

    assert "is healthy" in install("--supervisor=status")
    install("--uninstall")

    eventually(lambda: not processes_under(home))
    assert not any((home / path).exists() for path in ("bin/meerkat", ".local/bin/meerkat", ".local/share/meerkat"))
    assert meerkat.show(card)["status"] == "in_review"


def test_a_dry_run_and_a_bad_flag_change_nothing(install, home):
    before = sorted([*home.rglob("*"), *install.checkout.rglob("*")])

    assert "Would install the service without a service manager" in install("--dry-run", "--scheduler=none")
    assert "--scheduler" in install("--scheduler=upstart", expect=2)

    assert sorted([*home.rglob("*"), *install.checkout.rglob("*")]) == before


def test_a_prefix_takes_the_place_of_the_home(install, home, tmp_path):
    before, prefix = sorted(home.rglob("*")), tmp_path / "other home"

    install("--prefix", prefix, "--supervisor=disable", "--scheduler=none", "--workflow=no")

    assert f"{prefix}/.local/share/meerkat/versions/" in (prefix / ".local/bin/meerkat").read_text()
    assert "WORKFLOW=no" in (prefix / ".meerkat-taskpanel/.env.claude").read_text()
    assert sorted(home.rglob("*")) == before


@pytest.mark.parametrize("package", ["anyio", "hatchling"])
def test_a_pin_that_cannot_be_had_stops_the_install(install, package):
    install.edit("constraints.txt", f"\n{package}==", f"\n{package}==99")

    assert f"{package}==99" in install("--scheduler=none", expect=1)
    assert install.versions() == set()


def test_without_python_or_uv_it_says_what_to_install(install, home):
    (home / "bin/python3").unlink()
    (home / "bin/dirname").symlink_to("/usr/bin/dirname")

    done = subprocess.run(
        [install.checkout / "install.sh"], env={"PATH": str(home / "bin")}, capture_output=True, text=True
    )

    assert (done.returncode, "Python 3.11 or newer" in done.stderr) == (1, True)


def test_an_upgrade_asks_for_apprise_if_the_user_had_added_it(tmp_path):
    packages = tmp_path / "0123abcd/lib/python3.11/site-packages"
    packages.mkdir(parents=True)
    assert requirement(tmp_path) == "."

    (packages / "apprise").mkdir()

    assert requirement(tmp_path) == ".[notify]"
