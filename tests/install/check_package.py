"""The package as others get it, run by a user who has no checkout. Slow, so only tests/check-package collects it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from supervisor.install.bootstrap import PACKAGES
from tests.stack.conftest import catalog_file  # noqa: F401
from tests.support.checkouts import CHECKOUT, WHEELS, copy_checkout, pip_environment
from tests.support.managers import Machine, machine_with
from tests.support.repositories import git, make_repository, write_files
from tests.support.waiting import eventually

PYTHONS = os.environ["MEERKAT_TEST_PYTHONS"].splitlines()
# As a .pth file, it reaches the processes that run with -I too. The board and the keepers outlive their parents.
SHOW_WARNINGS = """\
import warnings; warnings.simplefilter("default"); warnings.filterwarnings("ignore", "subprocess .* is still running")
"""


@dataclass
class User:
    machine: Machine
    repo: Path
    remarks: str = ""

    def meerkat(self, *arguments):
        command = self.machine.home / "venv/bin/meerkat"
        done = self.machine.run(command, *arguments, cwd=self.repo, env={"TASKD_PORT": "0"})
        self.remarks += done.stderr.decode()
        return done.stdout.decode()

    def json(self, *arguments):
        return json.loads(self.meerkat(*arguments, "--json"))


def build(target, project, dest):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", target, "-d", dest], cwd=project, check=True)
    [built] = dest.iterdir()
    return built


def build_wheel(folder):
    """From the sdist, as a release is built, so that what the sdist lacks is missed."""
    shutil.unpack_archive(build("sdist", CHECKOUT, folder / "sdist"), folder / "unpacked")
    [project] = (folder / "unpacked").iterdir()
    return build("wheel", project, folder / "wheel")


def git_url(folder):
    shutil.copy(CHECKOUT / ".gitignore", copy_checkout(make_repository(folder)))
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Meerkat")
    return f"git+{folder.as_uri()}"


def lend(python, machine):
    """A Python that is not the system's may be in a folder that only root can enter."""
    prefix, lent = Path(python).resolve().parents[1], machine.root / "python"
    if prefix == Path("/usr"):
        return python
    lent.mkdir()
    subprocess.run(machine.inside("mount", "--bind", "--read-only", prefix, lent), check=True)
    return lent / "bin" / Path(python).resolve().name


@pytest.fixture
def user(python, source, scheduler):
    with machine_with(scheduler, home_name="home") as machine:
        origin, venv = machine.root / "origin", machine.home / "venv"
        requirement = source(origin)
        pins = shutil.copy(CHECKOUT / "constraints.txt", machine.root)
        pip = pip_environment() | {"PIP_FIND_LINKS": shutil.copytree(WHEELS, machine.root / "wheels").as_uri()}
        repo = make_repository(machine.home / "shop", {"package.json": '{"dependencies": {"hono": "4"}}'})
        machine.hand_over(machine.root)
        machine.run(lend(python, machine), "-m", "venv", venv)
        machine.run(venv / "bin/pip", "install", "--constraint", pins, requirement, env=pip)
        shutil.rmtree(origin)
        write_files(next(venv.glob("lib/*/site-packages")), {"warnings.pth": SHOW_WARNINGS})
        yield User(machine, repo)


@pytest.mark.timeout(480)
@pytest.mark.parametrize(("source", "scheduler"), [(build_wheel, "systemd"), (git_url, "cron")])
@pytest.mark.parametrize("python", PYTHONS, ids=os.path.basename)
def test_the_installed_package_does_the_main_job(user, scheduler, catalog_file):  # noqa: F811
    user.meerkat("project", "add", ".", "--setup", "true", "--verify", "test -e package.json")
    first = user.meerkat("add", "--run", "touch one", "In the foreground").strip()
    user.meerkat("run", "--until-idle")
    assert user.json("show", first)["status"] == "in_review"
    assert "In the foreground" in user.meerkat("report", "--format", "html")
    user.meerkat("accept", first)
    assert (user.repo / "one").exists()

    catalog = shutil.copy(catalog_file, user.machine.root)
    assert "api-api-hono" in user.meerkat("stack", "--catalog", catalog, "--payload")
    assert "next-shop" in user.meerkat("stack", "--catalog", catalog, "--intent", "a SaaS with billing")

    service = user.json("service", "install", "--scheduler", scheduler)
    assert (service["scheduler"], service["healthy"], service["out_of_date"]) == (scheduler, True, False)
    second = user.meerkat("add", "--run", "touch two", "Under the service").strip()
    eventually(lambda: user.json("show", second)["status"] == "in_review")
    with httpx.Client(trust_env=False, follow_redirects=True, timeout=30) as browser:
        page = browser.get(user.meerkat("open", "--no-browser").strip()).raise_for_status()
    assert "Under the service" in page.text
    assert (CHECKOUT / "supervisor/web/static/dashboard.js").read_text() in page.text
    user.meerkat("service", "uninstall")
    eventually(lambda: not any("/venv/" in command for command in user.machine.processes().values()))

    said = user.remarks + "".join(log.read_text() for log in user.machine.home.glob(".meerkat-taskpanel/**/*.log"))
    assert re.findall(r".*(?:Traceback|\wWarning:).*", said) == [], said


def test_the_wheel_holds_every_file_of_the_packages_and_the_licence(tmp_path):
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        names = set(wheel.namelist())
    metadata = {name for name in names if ".dist-info/" in name}
    found = (file for package in PACKAGES for file in (CHECKOUT / package).rglob("*") if file.is_file())

    assert names - metadata == {str(file.relative_to(CHECKOUT)) for file in found if "__pycache__" not in file.parts}
    assert any(name.endswith("/licenses/LICENSE") for name in metadata)


def test_the_sdist_leaves_out_whatever_else_lies_in_a_checkout(tmp_path):
    checkout = copy_checkout(tmp_path / "checkout")
    ours = {path.name for path in checkout.iterdir()}
    write_files(checkout, dict.fromkeys([".env.claude", "loop/state.db", "notes.md", "tests/test_it.py"], "private"))

    with tarfile.open(build("sdist", checkout, tmp_path / "dist")) as sdist:
        assert {name.split("/")[1] for name in sdist.getnames()} == {*ours, "PKG-INFO"}
