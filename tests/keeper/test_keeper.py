import os
import signal
import subprocess
import sys

import psutil
import pytest

from loopstate.locks import is_locked, take_inheritable
from loopstate.runfolder import Gap, RunFolder
from supervisor.keeper import client, program, survivors
from supervisor.keeper.client import Command, Stop
from tests.support.processes import is_running
from tests.support.waiting import eventually

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a keeper adopt orphans")
# Each prints its pid. The first has left the session, the second its parent, and the third the environment.
STRAYS = "setsid sleep 99 & echo $!; (sleep 99 & echo $!); env -i HOME=$HOME setsid sleep 99 & echo $!"


class Kept:
    def __init__(self, tmp_path):
        self.cwd, self.lock = tmp_path, tmp_path / "card.lock"
        self.folder = RunFolder(tmp_path / f"run-{os.urandom(6).hex()}")

    def start(self, script=None, timeout=60, **more):
        lock = take_inheritable(self.lock)
        command = Command(self.cwd, dict(os.environ), timeout, script=script, **more)
        self.keeper = client.start(self.folder, command, lock)
        os.close(lock)
        return self

    def pids(self, count):
        eventually(lambda: len(list(self.folder.lines())) >= count)
        return [int(line) for line, _ in self.folder.lines()]

    def end(self):
        assert self.keeper.wait(45) == 0, self.folder.stderr()
        assert not client.is_alive(self.folder)
        assert not is_locked(self.lock)
        return self.folder.exit().code, self.folder.exit().stopped_for

    def kill_keeper(self):
        eventually(lambda: client.command_pid(self.folder))
        self.keeper.kill()
        self.keeper.wait()


@pytest.fixture
def run(tmp_path):
    return Kept(tmp_path)


@pytest.fixture
def bystander():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={**os.environ, client.MARKER: "another"}) as process:
        yield process


@pytest.mark.parametrize(("last", "code"), [("true", 0), ("exit 7", 7), ("kill -9 $$", -9)])
def test_a_scripts_output_and_exit_status_are_kept_with_no_one_watching(run, last, code):
    assert run.start(f"cat; pwd; yes | head -1 >&2; {last}").end() == (code, None)
    assert run.folder.tail(999) == f"{run.cwd}\ny\n"


def test_an_agent_reads_its_prompt_and_its_streams_stay_apart(run):
    prompt = "猫 $(x)\n" * 50_000
    assert run.start(argv=["sh", "-c", "cat; yes | head -c 900000 >&2; echo why >&2"], prompt=prompt).end() == (0, None)
    assert run.folder.tail(10**6) == prompt
    assert run.folder.stderr().endswith("y\nwhy\n")
    assert len(run.folder.stderr()) <= program.MAX_STDERR_BYTES


def test_a_missing_command_is_named(run):
    assert run.start(argv=["no-such-agent"]).end() == (127, None)
    assert "Cannot start no-such-agent" in run.folder.stderr()


@pytest.mark.parametrize(("limit", "reason"), [("timeout", Stop.DEADLINE), ("unwatched_limit", Stop.UNWATCHED)])
def test_a_run_ends_at_its_limit(run, limit, reason):
    assert run.start("sleep 99", **{limit: 0.1}).end() == (-signal.SIGTERM, reason)


@pytest.mark.anyio
async def test_a_watched_run_outlasts_the_unwatched_limit_and_its_watcher_sees_it_end(run):
    with client.watching(run.start("sleep 99", timeout=0.8, unwatched_limit=0.4).folder) as progress:
        while await progress.wait(45):
            pass
    assert run.end() == (-signal.SIGTERM, Stop.DEADLINE)


def test_a_stopped_run_may_clean_up_and_the_first_reason_counts(run):
    run.start("trap 'echo bye; exit 3' TERM; echo $$; while :; do sleep 0.05; done").pids(1)
    assert client.stop(run.folder, Stop.REVOKED)
    client.stop(run.folder, Stop.IDLE)
    assert run.end() == (3, Stop.REVOKED)
    assert run.folder.tail(4) == "bye\n"
    assert not client.stop(run.folder, Stop.ASKED)


def test_a_run_that_ignores_sigterm_is_killed(run):
    run.start("trap '' TERM; sleep 99 & echo $!; wait").pids(1)
    run.keeper.terminate()
    assert run.end() == (-signal.SIGKILL, Stop.ASKED)


@linux_only
@pytest.mark.parametrize(("last", "ending"), [("true", (0, None)), ("wait", (-signal.SIGTERM, Stop.ASKED))])
def test_every_stray_is_ended_and_no_bystander(run, bystander, last, ending):
    strays = run.start(f"{STRAYS}; {last}").pids(3)
    if last == "wait":
        client.stop(run.folder, Stop.ASKED)
    assert run.end() == ending
    assert not any(map(is_running, strays))
    assert bystander.poll() is None


@linux_only
@pytest.mark.anyio
async def test_a_killed_keeper_does_not_free_the_card_until_its_survivors_are_ended(run, bystander):
    strays = run.start(f"{STRAYS}; echo $$; exec env -i HOME=$HOME sleep 99").pids(4)
    eventually(lambda: all(psutil.Process(pid).name() == "sleep" for pid in strays))
    run.kill_keeper()
    assert (is_locked(run.lock), client.is_alive(run.folder), run.folder.exit()) == (True, False, None)
    assert {process.pid for process in survivors.find_survivors(run.folder)} == set(strays)
    await survivors.end_survivors(run.folder)
    eventually(lambda: not is_locked(run.lock))
    assert not any(map(is_running, strays))
    assert bystander.poll() is None


@linux_only
@pytest.mark.anyio
async def test_a_holder_that_cannot_be_identified_is_named_and_never_killed(run):
    stranger, _ = run.start("(env -i HOME=$HOME sleep 99 & echo $!); echo $$; sleep 99").pids(2)
    eventually(lambda: psutil.Process(stranger).name() == "sleep")
    run.kill_keeper()
    await survivors.end_survivors(run.folder)
    assert survivors.holders_of(run.lock) == [f"sleep (pid {stranger})"]


@pytest.mark.anyio
async def test_what_an_agent_wrote_outlasts_a_keeper_that_had_not_copied_it(run):
    script = "echo $$; until [ -e go ]; do sleep 0.02; done; echo result"
    (agent,) = run.start(argv=["sh", "-c", script]).pids(1)
    eventually(lambda: client.command_pid(run.folder))
    run.keeper.send_signal(signal.SIGSTOP)
    (run.cwd / "go").touch()
    eventually(lambda: not is_running(agent))
    run.kill_keeper()
    await survivors.end_survivors(run.folder)
    eventually(lambda: not is_locked(run.lock))
    assert run.folder.tail(99) == f"{agent}\nresult\n"


def test_a_flood_waits_for_its_reader_and_keeps_its_start_and_end(run):
    bound = program.MAX_SEGMENTS * program.SEGMENT_BYTES
    folder = run.start(f"echo start; head -c {bound + 3 * program.SEGMENT_BYTES} /dev/zero; echo end").folder
    eventually(lambda: folder.size() == bound)
    assert folder.exit() is None
    folder.trim(bound)
    assert run.end() == (0, None)
    folder.trim(folder.size())
    first, gap, *last = folder.chunks()
    assert (first[:6], type(gap), len(last), last[-1][-4:]) == (b"start\n", Gap, 2, b"end\n")
    assert folder.size() == bound + 3 * program.SEGMENT_BYTES + len("start\nend\n")
