"""The migration and the revert are killed, or find the disk full, at each change to the file system in turn."""

import errno
import itertools
import os
import re
import shutil
import sqlite3
import sys
import traceback
from contextlib import closing, suppress

import pytest

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.loader import Flags, find_places
from supervisor.install.takeover.journal import is_unfinished
from supervisor.install.takeover.reverting import revert
from tests.support.legacy import (
    edit_json,
    files_under,
    find,
    into_checkout_install,
    into_loop_install,
    legacy_home,
    old_host,
    take_over,
)
from tests.support.old_managers import OldManagers
from tests.support.sweeps import STRIDE

COMPLETED, KILLED, REFUSED, CRASHED = 0, 9, 2, 1
GROWING = ("os.mkdir", "os.rename", "os.link", "sqlite3.connect")
SHRINKING = ("os.remove", "os.rmdir")

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def is_step(event, arguments):
    """Calls that find their work already done are left out, since they would repeat the step before."""
    if event == "open":
        return isinstance(arguments[0], (str, os.PathLike)) and arguments[2] & os.O_CREAT
    if event == "os.mkdir":
        return not os.path.exists(arguments[0])
    if event in SHRINKING:
        return not os.path.isabs(arguments[0]) or os.path.exists(arguments[0])
    return event in GROWING or (event == "subprocess.Popen" and arguments[1] == ["crontab", "-"])


def die(event):
    os._exit(KILLED)


def fill_disk(event):
    if event not in SHRINKING:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def in_child(work, step, mishap):
    """Return how it ended, and whether it got as far as that step."""
    if pid := os.fork():
        return divmod(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 100)[::-1]
    steps = itertools.count(1)
    sys.addaudithook(lambda event, arguments: is_step(event, arguments) and next(steps) == step and mishap(event))
    outcome = CRASHED
    try:
        work()
        outcome = COMPLETED
    except MeerkatError as error:
        outcome = REFUSED if "No space left" in str(error) else CRASHED
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(outcome + 100 * (next(steps) <= step))


def at_each_step(home, work, mishap):
    """Yield how each try ended. Every one starts from the same files and units."""
    places = [path for path in (*home.iterdir(), home / "code/task panel") if path.name not in ("bin", "code")]
    places = {path: home.parent / f"saved-{path.name}" for path in (*places, OldManagers(home).folder) if path.exists()}
    for path, copy in places.items():
        shutil.copytree(path, copy)
    for step in itertools.count(1, STRIDE):
        outcome, ran_out_of_steps = in_child(work, step, mishap)
        if ran_out_of_steps:
            assert (outcome, step > 10) == (COMPLETED, True)
            return
        yield outcome
        for path in {*places, home / ".meerkat-taskpanel"}:
            shutil.rmtree(path, ignore_errors=True)
        for path, copy in places.items():
            shutil.copytree(copy, path)


def result(home):
    """All files and units, but for times, random ids and the temp files that a kill leaves."""

    def timeless(text):
        return re.sub(r"\d{4}-\d\d-\d\dT[\d-]+Z", "TIME", text)

    found = {}
    for name, (mode, content) in files_under(home).items():
        if name.endswith("state.db"):
            with closing(sqlite3.connect(home / name)) as db:
                found[timeless(name)] = db.execute("SELECT body FROM jobs UNION SELECT reason FROM holds").fetchall()
        elif not name.endswith(".tmp"):
            found[timeless(name)] = mode, name.endswith("loop.id") or timeless(os.fsdecode(content or b""))
    return found, OldManagers(home).state()


def root_in_use():
    return find_places(Flags(), os.environ).root


@pytest.fixture
def install(home, request):
    old = legacy_home(home)
    (home / ".meerkat-taskpanel/.env.claude").unlink()
    # One card, few files and one scheduler take the same kinds of step as many, in less time.
    edit_json(old / "cards.queue.json", lambda queue: queue.update(cards=queue["cards"][1:2]))
    for file in (old / "workspaces.json", old / "subagents.state.json", max(old.glob("worker-transcripts/*"))):
        file.unlink()
    request.param(home, "cron")
    for scheduler in ("launchd", "systemd"):
        shutil.rmtree(home / ".claude/scheduling" / scheduler)


@pytest.mark.parametrize("install", [into_checkout_install, into_loop_install], indirect=True)
def test_a_migration_that_is_killed_at_any_step_is_completed_by_the_next(home, install):
    plan, results = find(home), []

    for outcome in at_each_step(home, lambda: take_over(home), die):
        assert outcome == KILLED
        if (again := find(home)) is not None:
            assert again == plan
            take_over(home)
        results.append(result(home))

    assert not is_unfinished(root_in_use())
    for each in results:
        assert each == result(home)


@pytest.mark.parametrize("install", [into_checkout_install], indirect=True)
def test_a_disk_that_is_full_at_any_step_changes_nothing(home, install):
    before = files_under(home), OldManagers(home).state()

    for outcome in at_each_step(home, lambda: take_over(home), fill_disk):
        assert outcome in (REFUSED, COMPLETED)
        if outcome == REFUSED:
            assert (files_under(home), OldManagers(home).state()) == before


@pytest.mark.parametrize("install", [into_checkout_install, into_loop_install], indirect=True)
def test_a_revert_that_is_killed_at_any_step_is_completed_by_the_next(home, install):
    before = files_under(home), OldManagers(home).state()
    take_over(home)
    (root_in_use() / "projects.json").write_text('{"projects": []}')

    def go_back():
        revert(root_in_use(), old_host(home))

    for outcome in at_each_step(home, go_back, die):
        assert outcome == KILLED
        with suppress(MeerkatError):  # killed while it deleted our records, it has nothing more to do
            go_back()
        ours = re.compile(r"\.reverted-|installation|^\.meerkat-taskpanel$")
        after = {name: file for name, file in files_under(home).items() if name in before[0] or not ours.search(name)}
        assert (after, OldManagers(home).state()) == before
        assert find(home).source
