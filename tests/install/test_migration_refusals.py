"""A migration that cannot finish says why, changes no data, and leaves the old units loaded."""

import os
import subprocess
from contextlib import contextmanager

import anyio
import pytest

from loopstate.job import Job, Lane, Order, Phase
from loopstate.paths import StateDir
from loopstate.store import open_store
from supervisor.foundation.errors import MeerkatError
from supervisor.install.takeover.disk import alone
from tests.support.legacy import (
    edit_json,
    files_under,
    hold_lock,
    into_checkout_install,
    legacy_home,
    load_old_units,
    take_over,
)
from tests.support.old_managers import OldManagers
from tests.support.repositories import write_files


@pytest.fixture
def old(home):
    old = legacy_home(home)
    load_old_units(home)
    return old


@pytest.fixture
def target(home):
    return home / ".meerkat-taskpanel/loop"


@pytest.fixture
def process():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process


@contextmanager
def refused(home, *naming):
    before = files_under(home), OldManagers(home).state()
    with pytest.raises(MeerkatError) as refusal:
        yield
    assert [part for part in map(str, naming) if part not in str(refusal.value)] == []
    assert (files_under(home), OldManagers(home).state()) == before


@pytest.mark.parametrize(
    "lock", ["session.lock", "subscribe.state.json", "continue.state.json", "cards.queue.json.lock"]
)
def test_a_holder_that_outlives_the_wait_is_named_and_left_alone(home, old, process, lock):
    hold_lock(old / lock, process.pid)

    with refused(home, f"pid {process.pid}", old / lock):
        take_over(home, wait=0)

    assert process.poll() is None


def test_an_agent_that_outlived_its_pool_is_named(home, old, process):
    agent = {"pid": process.pid, "pidStart": None}
    edit_json(old / "sessions.state.json", lambda sessions: sessions["projects"]["worker:DEMO-0002:r1"].update(agent))

    with refused(home, f"pid {process.pid}", "DEMO-0002"):
        take_over(home, wait=0)


def test_a_holder_that_ends_in_time_is_waited_for(home, old, target, process, monkeypatch):
    async def end_the_holder(_):
        process.communicate()

    hold_lock(old / "session.lock", process.pid)
    monkeypatch.setattr(anyio, "sleep", end_the_holder)

    take_over(home)

    assert (process.returncode, (target / "state.db").exists()) == (0, True)


def test_a_pid_that_another_process_has_taken_holds_nothing(home, old, target, process):
    edit_json(old / "session.lock", lambda lock: lock.update(pid=process.pid, pidStart="1"))

    take_over(home, wait=0)

    assert (target / "state.db").exists()


@pytest.mark.parametrize("text", ['{"cards": [', "[]", '{"cards": {}}', '{"cards": [7]}', '{"cards": [{}]}'])
def test_a_corrupt_queue_is_named(home, old, text):
    (old / "cards.queue.json").write_text(text)

    with refused(home, old / "cards.queue.json"):
        take_over(home)


@pytest.mark.parametrize("is_checkout", [False, True])
def test_cards_that_meerkat_has_run_are_neither_replaced_nor_hidden(home, old, target, is_checkout):
    if is_checkout:
        into_checkout_install(home)
    with open_store(StateDir(target)) as store:
        store.queue.save(Job("1", Lane.WORKER, Order("SHOP-1", "shop", "/shop"), Phase.FINISHED))

    with refused(home, target, "cards that Meerkat has run"):
        take_over(home)


def test_a_live_supervisor_keeps_its_directory(home, old, target):
    target.mkdir()
    hold_lock(target / "session.lock", os.getpid())

    with refused(home, old, target, f"pid {os.getpid()}"):
        take_over(home)


def test_a_target_with_files_of_the_users_is_not_replaced(home, old):
    write_files(home, {"notes/thesis.tex": ""})

    with refused(home, "thesis.tex"):
        take_over(home, state_dir=home / "notes")


def test_a_target_inside_the_source_is_refused(home, old):
    with refused(home, "inside"):
        take_over(home, state_dir=old / "new")


def test_a_bad_setting_is_traced_to_the_file_that_it_was_copied_from(home, old):
    (home / ".meerkat-taskpanel/.env.claude").unlink()
    write_files(home, {".claude/meerkat-taskpanel.env": "MEERKAT_TASKPANEL_MAX_CONCURRENCY=many\n"})

    with refused(home, "MAX_CONCURRENCY", home / ".claude/meerkat-taskpanel.env"):
        take_over(home)


def test_a_unit_that_will_not_stop_brings_the_others_back(home, old):
    OldManagers(home).refuse_to_stop("meerkat-taskpanel-subscribe.service")

    with refused(home, "meerkat-taskpanel-subscribe.service", "Access denied"):
        take_over(home)


def test_two_migrations_never_run_at_once(home, old):
    with alone(home), refused(home, "Another migration"):
        take_over(home)
