"""An ordinary user on a private machine, with a copy of this checkout, a repository and a stub agent."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import stub_agent
from tests.support.checkouts import WHEELS, copy_checkout, pip_environment
from tests.support.managers import AWKWARD, PYTHON, Machine, machine_with
from tests.support.repositories import make_repository, write_files
from tests.support.waiting import eventually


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


@contextmanager
def user_with(scheduler, home_name=AWKWARD):
    with machine_with(scheduler, home_name) as machine:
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
