import gc
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from hypothesis import settings

from supervisor.sandbox.confining import fault_here
from tests.support.forking import fork_server
from tests.support.meerkat import Meerkat
from tests.support.processes import end_processes_under
from tests.support.repositories import make_repository
from tests.support.stub_agent import install_stub
from tests.support.taskd.server import Taskd
from tests.support.waiting import missing

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

SYSTEM_PATH = ["/usr/bin", "/bin"]
GIT = shutil.which("git")  # the developer's own, wherever it is
# These would reach the developer's own agents, board, crontab or units, whatever HOME is.
HIDDEN = {
    *("claude", "codex", "pi", "opencode", "taskctl", "taskd", "agents-inc"),
    *("crontab", "systemctl", "loginctl", "launchctl", "systemd-inhibit", "caffeinate"),
}


def pytest_configure():
    # A shell's background job ignores these, and so would every program that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every module and test


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def _forking():
    """With MEERKAT_TEST_FORK=no, every one of our processes starts as it does for a user."""
    if sys.platform != "linux" or os.environ.get("MEERKAT_TEST_FORK") == "no":
        yield
        return
    with fork_server() as start, pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess.Popen, "_execute_child", start)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a scratch HOME and a clean environment, and leaves no process behind.

    PATH starts with ``~/bin``, for stand-ins. That is empty, since writing to a link there would overwrite the real
    program. PATH leaves out the places where a user's own agents live.
    """
    home = tmp_path / "home"
    (home / "bin").mkdir(parents=True)
    for name in list(os.environ):
        if not name.startswith(("PYTEST_", "MEERKAT_TEST_")) and name != "CI":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("PATH", os.pathsep.join([str(home / "bin"), str(_system_tools(tmp_path.parent))]))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(tmp_path)
    yield home
    end_processes_under(home)


@pytest.fixture
def meerkat(home):
    meerkat = Meerkat(home, home / ".meerkat-taskpanel")
    yield meerkat
    meerkat.end()
    assert "Traceback" not in meerkat.log()


@pytest.fixture
def taskd():
    """A strict stand-in for TaskPanel's board. A request that its protocol lacks fails the test."""
    taskd = Taskd()
    yield taskd
    taskd.end()
    assert taskd.refused == []


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "shop")


@pytest.fixture
def folder(tmp_path):
    """A project that is no repository."""
    (tmp_path / "plain").mkdir()
    return tmp_path / "plain"


@pytest.fixture
def stub(home):
    return install_stub(home, "claude")


@pytest.fixture
def confined(meerkat, home):
    """Have every run confined. Returns the options of `project add` with which the stub agent can run inside."""
    if fault := anyio.run(fault_here, os.environ):
        missing(fault.message)
    meerkat.configure(SANDBOX="on")
    (home / ".stub-agent").mkdir(exist_ok=True)
    readable = (Path(__file__).parent / "support", sys.prefix, sys.base_prefix)
    return [*(word for path in readable for word in ("--allow-read", path)), "--allow-write", home / ".stub-agent"]


def _system_tools(parent: Path) -> Path:
    """The system's programs without the hidden ones."""
    folder = parent / "system-tools"
    if not folder.exists():
        folder.mkdir()
        programs = {path.name: path for place in reversed(SYSTEM_PATH) for path in Path(place).iterdir()}
        programs["git"] = Path(GIT)
        for name in programs.keys() - HIDDEN:
            (folder / name).symlink_to(programs[name])
    return folder
