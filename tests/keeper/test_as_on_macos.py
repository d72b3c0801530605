"""Watching a keeper, and finding what outlives one, where Linux imitates macOS."""

import asyncio
import json
import os
import select
import selectors
import stat
import subprocess
import sys
import time
from types import SimpleNamespace

import anyio
import psutil
import pytest

from loopstate.locks import is_locked
from supervisor.keeper import client, survivors
from tests.keeper.test_keeper import Kept, linux_only
from tests.support.processes import is_running
from tests.support.waiting import eventually

pytestmark = linux_only

NEVER = 3600  # a wait that needs its timeout fails the test


class Kqueue(selectors.SelectSelector):
    """Reports a named pipe only while it has data, and so never its end."""

    def select(self, timeout=None):
        ready = super().select(timeout)
        return [(key, events) for key, events in ready if not self._is_at_end(key.fd)]

    @staticmethod
    def _is_at_end(descriptor):
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode) and poller.poll(0) == [(descriptor, select.POLLHUP)]


def under_kqueue(watch):
    async def bounded():
        with anyio.fail_after(45):
            await watch()

    anyio.run(bounded, backend_options={"loop_factory": lambda: asyncio.SelectorEventLoop(Kqueue())})


@pytest.fixture
def run(tmp_path):
    return Kept(tmp_path)


def test_a_runs_end_wakes_its_watcher(run):
    async def watch():
        with client.watching(run.start("sleep 99").folder) as progress:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(end_the_run, os.open(run.folder.pulse, os.O_WRONLY))
                while await progress.wait(NEVER):
                    pass

    async def end_the_run(last_writer):
        """Keep the pipe open until the watcher has read all and waits, or it might come upon the end by luck."""
        client.stop(run.folder, client.Stop.ASKED)
        await anyio.to_thread.run_sync(run.keeper.wait)
        await anyio.wait_all_tasks_blocked()
        os.close(last_writer)

    under_kqueue(watch)

    assert run.end()[1] == client.Stop.ASKED


def test_a_killed_keeper_is_noticed_although_it_says_nothing(run, monkeypatch):
    monkeypatch.setattr(client, "sys", SimpleNamespace(platform="darwin", executable=sys.executable))

    async def watch():
        with client.watching(run.start("sleep 99").folder) as progress:
            asyncio.get_running_loop().call_soon(run.kill_keeper)  # once the watcher waits
            while await progress.wait(NEVER):
                pass

    under_kqueue(watch)

    assert (run.keeper.returncode, run.folder.exit()) == (-9, None)


def leave_as_on_macos(run, *, seconds_earlier=0):
    """Kill the keeper, and take from its record what it had from /proc."""
    run.kill_keeper()
    written_at = run.folder.started.stat().st_mtime - seconds_earlier
    run.folder.started.write_text(
        json.dumps(json.loads(run.folder.started.read_text()) | {"pid_start": "", "boot": ""})
    )
    os.utime(run.folder.started, (written_at, written_at))


def fail(_):
    raise SystemError("<built-in function proc_environ> returned a result with an exception set")


@pytest.mark.anyio
@pytest.mark.parametrize("environ", [lambda _: {}, fail], ids=["empty", "SystemError"])
@pytest.mark.parametrize("has_command_ended", [False, True])
async def test_a_dead_keepers_run_is_found_without_its_start_time_or_environment(
    run, monkeypatch, environ, has_command_ended
):
    in_own_group = "bash -c 'set -m; sleep 99 & echo $!' 2>/dev/null"
    *orphans, command = run.start(f"(sleep 99 & echo $!); {in_own_group}; echo $$; exec sleep 99").pids(3)
    leave_as_on_macos(run)
    if has_command_ended:
        os.kill(command, 9)

    with monkeypatch.context() as patch, subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        patch.setattr(psutil.Process, "environ", environ)
        await survivors.end_survivors(run.folder)
        assert bystander.poll() is None

    assert not any(map(is_running, [*orphans, command]))
    eventually(lambda: not is_locked(run.lock))


@pytest.mark.parametrize("is_after_reboot", [False, True])
def test_later_processes_with_the_same_pids_are_left_alone(run, monkeypatch, is_after_reboot):
    _, command = run.start("sleep 99 & echo $!; echo $$; wait").pids(2)
    leave_as_on_macos(run, seconds_earlier=time.time() - psutil.boot_time() + 60 if is_after_reboot else 10)
    if is_after_reboot:
        os.kill(command, 9)

    with monkeypatch.context() as patch:
        patch.setattr(psutil.Process, "environ", lambda _: {})
        assert survivors.find_survivors(run.folder) == set()


def test_a_process_that_psutil_cannot_name_hides_no_other_holder(run, monkeypatch):
    (command,) = run.start("echo $$; exec sleep 99").pids(1)
    monkeypatch.setattr(psutil.Process, "name", lambda process: "sleep" if process.pid == command else fail(process))

    assert survivors.holders_of(run.lock) == [f"sleep (pid {command})"]
