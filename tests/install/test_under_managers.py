"""The whole product, from install.sh to uninstall, under a real systemd, a real cron and a fake launchd."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import stub_agent
from tests.support.checkouts import WHEELS, copy_checkout, pip_environment
from tests.support.managers import PYTHON, Machine, machine_with
from tests.support.repositories import make_repository, write_files
from tests.support.waiting import eventually

OLD_KEY, NEW_KEY = "sk-first-0123456789", "sk-second-0123456789"


@dataclass
class User:
    machine: Machine
    checkout: Path
    repo: Path
    stub: stub_agent.Stub
    shell: dict  # what only the installing shell has

    @property
    def root(self):
        return self.machine.home / ".meerkat-taskpanel"

    def install_sh(self, *arguments):
        self.machine.run("./install.sh", *arguments, cwd=self.checkout, env=self.shell)

    def meerkat(self, *arguments, expect=0):
        done = self.machine.run(self.machine.home / ".local/bin/meerkat", *arguments, cwd=self.repo, expect=expect)
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return done.stdout.decode()

    def service(self, expect=0):
        return json.loads(self.meerkat("service", "status", "--json", expect=expect))

    def add(self, script):
        return self.meerkat("add", "--body", script, "Do it").strip()

    def delivered(self, card):
        eventually(lambda: json.loads(self.meerkat("show", card, "--json"))["status"] == "in_review")
        return [call for call in self.stub.calls() if call["env"]["MEERKAT_CARD"] == card]

    def units(self):
        """The text of everything that a scheduler reads."""
        folders = [self.machine.home / ".config/systemd", self.machine.home / "Library"]
        paths = [path for folder in folders for path in folder.rglob("*meerkat*")] + list(
            self.root.rglob("meerkat*.sh")
        )
        return b"".join(path.read_bytes() for path in paths) + (self.machine.crontab() or b"")

    def processes(self):
        return [command for command in self.machine.processes().values() if "/.local/share/meerkat/" in command]


@pytest.fixture
def user(scheduler):
    with machine_with(scheduler) as machine:
        home = machine.home
        # The user cannot read our checkout or our tools, so gets copies.
        shell = pip_environment()
        shell["PIP_FIND_LINKS"] = shutil.copytree(WHEELS, machine.root / "wheels").as_uri()
        shell |= {"TASKD_PORT": "0", "PATH": f"{home / 'bin'}:{machine.env['PATH']}"}
        shutil.copy(stub_agent.__file__, machine.root)
        install_stub = "import pathlib, stub_agent; stub_agent.install_stub(pathlib.Path.home())"
        machine.run(PYTHON, "-c", install_stub, cwd=machine.root)
        checkout, repo = copy_checkout(home / "meerkat"), make_repository(home / "shop")
        # A reviewer would be one more start of the agent, at a moment of its own.
        write_files(home, {".meerkat-taskpanel/.env.claude": "MEERKAT_TASKPANEL_WORKFLOW=no\n"})
        machine.hand_over(home)
        user = User(machine, checkout, repo, stub_agent.Stub(home, "claude"), shell)
        yield user
        logs = "".join(log.read_text() for log in user.root.glob("logs/*"))
        print(logs)  # pytest shows it when the test has failed
        assert "Traceback" not in logs


@pytest.mark.parametrize("scheduler", ["systemd", "cron", "launchd"])
def test_an_installed_service_runs_cards_through_crashes_and_restarts_and_uninstalls_cleanly(user, scheduler):
    machine = user.machine
    user.install_sh("--scheduler", scheduler, "--yes")
    first = user.service()
    assert (first["scheduler"], first["out_of_date"], first["warnings"]) == (scheduler, False, [])

    # Only the installing shell's PATH leads to the agent.
    assert len(user.delivered(user.add("RUN: touch one"))) == 1

    settings = user.root / ".env.claude"
    known = settings.read_text() if settings.exists() else ""
    settings.write_text(f"{known}MEERKAT_TASKPANEL_AGENT_ENV=SHOP_KEY\nSHOP_KEY={OLD_KEY}\n")
    machine.hand_over(settings)
    machine.kill(first["pid"])
    eventually(lambda: (now := user.service(expect=None))["healthy"] and now["pid"] != first["pid"])

    slow = user.add("AWAIT: ~/go\nRUN: touch two")
    eventually(lambda: len(user.stub.calls()) == 2)
    settings.write_text(settings.read_text().replace(OLD_KEY, NEW_KEY))
    before = user.service()["pid"]
    user.meerkat("service", "restart")
    assert user.service()["pid"] != before
    (machine.home / "go").touch()
    assert [call["env"]["SHOP_KEY"] for call in user.delivered(slow)] == [OLD_KEY]
    assert [call["env"]["SHOP_KEY"] for call in user.delivered(user.add("RUN: touch three"))] == [NEW_KEY]
    assert b".local/share/meerkat" in user.units()
    assert OLD_KEY.encode() not in user.units()
    assert NEW_KEY.encode() not in user.units()

    running = user.service()["pid"]
    user.meerkat("service", "stop")
    if scheduler == "cron":
        machine.wait_for_cron()
    stopped = user.service(expect=1)
    assert (stopped["installed"], stopped["loaded"], stopped["pid"]) == (True, False, None)
    assert running not in machine.processes()

    user.meerkat("service", "start")
    user.add("AWAIT: ~/never")
    agent = eventually(lambda: user.stub.calls()[3:])[0]["pid"]
    assert user.processes()
    user.install_sh("--uninstall")
    assert user.units() == b""
    assert user.processes() == []
    assert agent not in machine.processes()
    assert (user.root / "loop/state.db").exists()
    assert NEW_KEY in settings.read_text()
    machine.run("git", "cat-file", "-e", f"lane/{slow}:two", cwd=user.repo)
