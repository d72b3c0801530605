"""Starts a job's next run under a keeper, and follows a run to its end, whichever supervisor started it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from loopstate.ledger import Run
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.waits import MustWait, Wait, WaitCode
from loopstate.locks import take_inheritable
from loopstate.runfolder import RunFolder
from supervisor.agents.reading import Reading, events_of
from supervisor.agents.registry import format_of
from supervisor.agents.transcript import describe
from supervisor.foundation.brief import task_dir_name
from supervisor.foundation.text import printable, tail
from supervisor.foundation.vocabulary import SCRIPT_KIND
from supervisor.keeper import client, survivors
from supervisor.keeper.client import Command, ForkServer, ProgressPipe, Stop
from supervisor.keeper.program import SEGMENT_BYTES
from supervisor.loop.board_sync import messages
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.host.environment import run_environment
from supervisor.loop.host.paths import working_directory
from supervisor.loop.host.secrets import secrets_to_hide
from supervisor.loop.limits import enforcement
from supervisor.loop.log import log
from supervisor.loop.runs.outcome import RunResult, classify
from supervisor.loop.runs.spec import RunSpec
from supervisor.loop.runs.timeouts import has_final_result, silence_limit
from supervisor.loop.runs.usage import opening_reading, parser_of, poll_interval, read_on, reading_of
from supervisor.loop.runtime import Runtime, Topic

OUTPUT_TAIL = 8000  # characters of a failed command's output that its agent gets to see
STREAM_TAIL = 128 * 1024  # bytes of an agent's stream, most of which are not for reading
READ_PAUSE = 0.02  # a run that never stops printing must not have the loop to itself
LONGEST_WAIT = 5.0
LOCK_TRIES = 25
LOCKED_PAUSE = 5


@dataclass(frozen=True)
class Keepers:
    """All that the runner asks of ``supervisor.keeper``, so that a simulation can stand in for real processes."""

    start: Callable[[RunFolder, Command, int, ForkServer], "subprocess.Popen[bytes] | None"] = client.start
    stop: Callable[[RunFolder, Stop], bool] = client.stop
    watching: Callable[[RunFolder], AbstractContextManager[ProgressPipe]] = client.watching
    end_survivors: Callable[[RunFolder], Awaitable[None]] = survivors.end_survivors
    holders_of: Callable[[Path], list[str]] = survivors.holders_of


class Runner:
    def __init__(self, runtime: Runtime, connection: BoardConnection, keepers: Keepers) -> None:
        self._runtime, self._connection, self._keepers = runtime, connection, keepers
        self._fork_server = ForkServer()
        self._started: dict[str, subprocess.Popen[bytes] | None] = {}  # the keepers that we started, by run
        self.is_stopping = False

    def close(self) -> None:
        self._fork_server.close()

    def stop_everything(self) -> None:
        """Start no more runs, and have the live ones stopped so that they can resume."""
        if not self.is_stopping:
            log.info("stopping the runs, so that they can resume")
            self.is_stopping = True
        self._runtime.changes.publish(Topic.PASS_WANTED)

    def stop_unwanted_runs(self) -> None:
        store = self._runtime.store
        revoked = store.jobs.revoked()
        for_all = Stop.ASKED if self.is_stopping else Stop.CUT_OFF if self._connection.is_cut_off else None
        for run in store.ledger.open_runs() if revoked or for_all else ():
            if reason := Stop.REVOKED if run.job_id in revoked else for_all:
                self._keepers.stop(self._folder(run), reason)
        self.enforce_caps()  # a cap may have been lowered

    def enforce_caps(self) -> None:
        for run in enforcement.runs_over_budget(self._runtime):
            self._keepers.stop(self._folder(run), Stop.BUDGET)

    async def start(self, spec: RunSpec) -> None:
        """Store the run, then start it. From there on it is followed like any run that we find open."""
        store, job = self._runtime.store, spec.job
        lock = await self._lock_card(job)
        try:
            # No `await` from here to the start, so a stop either comes before this test or finds the run.
            if self.is_stopping or self._connection.is_cut_off or job.id in store.jobs.revoked():
                return
            if spec.is_agent and (wait := enforcement.limits_of(self._runtime).agent_wait(job)):
                raise MustWait(replace(wait, until=None))  # a hold may be lifted early, so each pass asks again
            run, command = self._new_run(spec), self._command(spec)
            with store.change():
                if not store.jobs.save(job):
                    return
                store.ledger.open(run, job.card_ids[1:])
                if run.phase == Phase.WORK and job.is_claimed:
                    store.outbox.add(messages.session(job, run))
            self._started[run.id] = self._keepers.start(self._folder(run), command, lock, self._fork_server)
        finally:
            os.close(lock)
        if run.phase == Phase.WORK:
            what = f"{job.lane} started on {job.subject.branch}" if job.spec.subjects else "run started"
            log.info(what, card=job.identifier, kind=run.kind)

    async def follow(self, job: JobRecord, run: Run) -> RunResult | None:
        """Wait for the run to end. Return None if it was stored but never started, which costs the job nothing."""
        store, folder = self._runtime.store, self._folder(run)
        secrets = await secrets_to_hide(self._runtime.config, job)
        run = await self._watch(job, run, folder, secrets)
        is_ours = run.id in self._started
        if keeper := self._started.pop(run.id, None):
            keeper.wait()
        if not (folder.started.exists() or folder.size()):
            complaint = tail(folder.stderr(), 300)
            shutil.rmtree(folder.path, ignore_errors=True)
            with store.change():
                store.ledger.discard(run)
            # A fork leaves no exit status, so any fork that did not start is an error, and is tried after a pause.
            if (keeper.returncode > 0) if keeper else is_ours:
                raise OSError(f"The keeper of {job.identifier} could not start: {complaint}")
            return None
        exit = folder.exit()
        # Only on Linux can a keeper see every process that its run left.
        if exit is None or sys.platform != "linux":
            await self._keepers.end_survivors(folder)
        config, reading = self._runtime.config.hiding(secrets), None
        if run.is_agent:
            run, reading = await anyio.to_thread.run_sync(read_on, config, run, folder, True)
        printed, stderr = (config.redact(text) for text in (folder.tail(STREAM_TAIL), folder.stderr()))
        if reading:
            events = (event for line in printed.split("\n") for event in events_of(parser_of(run), line.encode()))
            printed = "".join(f"{words}\n" for words in map(describe, events) if words)
        result = classify(run, exit, reading, stderr, config.loop, self._runtime.clock())
        return replace(result, output=tail(printable(printed + stderr), OUTPUT_TAIL))

    def _folder(self, run: Run) -> RunFolder:
        return self._runtime.config.state.run_folder(run.id)

    async def _lock_card(self, job: JobRecord) -> int:
        path = self._runtime.config.state.card_lock(job.id)
        for tries in range(LOCK_TRIES + 1):
            if (lock := take_inheritable(path)) is not None:
                return lock
            if tries == LOCK_TRIES - 1:
                for run in self._runtime.store.ledger.runs_of(job.id):
                    await self._keepers.end_survivors(self._folder(run))
            await anyio.sleep(READ_PAUSE)
        holders = (
            ", ".join(await anyio.to_thread.run_sync(self._keepers.holders_of, path)) or "a process of another user"
        )
        reason = f"Its lock is held by {holders}, which Meerkat cannot identify. It goes on once that has ended."
        raise MustWait(Wait.of(WaitCode.CARD_LOCKED, reason, until=self._runtime.clock() + LOCKED_PAUSE))

    def _new_run(self, spec: RunSpec) -> Run:
        job, now = spec.job, self._runtime.clock()
        assert job.step
        run_id = f"{task_dir_name(job.identifier)[:40]}-{job.step}-{os.urandom(6).hex()}"
        subject = job.card_id if job.spec.subjects else None
        run = Run(run_id, job.id, job.project, job.lane, job.step, SCRIPT_KIND, spec.label, now, subject)
        if not spec.is_agent:
            return replace(run, batch_size=len(job.card_ids))
        earlier, moved = self._runtime.store.ledger.runs_of(job.id), spec.confined.sessions if spec.confined else {}
        reading = opening_reading(self._runtime.config, job, earlier, moved)
        stream_format = format_of(self._runtime.config, job.spec.agent.kind)
        return replace(run, kind=job.spec.agent.kind, stream_format=stream_format, reading=reading)

    def _command(self, spec: RunSpec) -> Command:
        folder = spec.folder or working_directory(spec.job)
        if confined := spec.confined:
            confined = confined.behind(spec.bridge)
            return Command(folder, confined.env, spec.timeout, confined.argv, spec.prompt, spec.script)
        env = run_environment(self._runtime.config, spec.job, ssh_agent=spec.access.ssh_agent, is_agent=spec.is_agent)
        return Command(
            folder, {**env, **spec.variables}, spec.timeout, [*spec.bridge, *spec.argv], spec.prompt, spec.script
        )

    async def _watch(self, job: JobRecord, run: Run, folder: RunFolder, secrets: Collection[str]) -> Run:
        """Read the run's output as it comes, and stop an agent that stays silent for too long."""
        size, quiet_since, timeout = 0, anyio.current_time(), 0.0
        reading = reading_of(run) if run.is_agent else None
        with self._keepers.watching(folder) as progress:
            while await progress.wait(timeout):
                size_before, size = size, folder.size()
                was_over = reading is not None and has_final_result(reading)
                if reading and (size > size_before or poll_interval(run)):
                    run, reading = await self._read_and_store(job, run, folder, secrets)
                if size > size_before:
                    folder.trim(run.read_offset if reading else size)
                    if not (was_over and reading and has_final_result(reading)):
                        quiet_since = anyio.current_time()
                    await anyio.sleep(READ_PAUSE)
                timeout = poll_interval(run) or LONGEST_WAIT
                if reading:
                    limit, reason = silence_limit(reading, size > 0, self._runtime.config.loop)
                    if (left := quiet_since + limit - anyio.current_time()) > 0:
                        timeout = min(timeout, left)
                    elif was_over or folder.size() == size:
                        self._keepers.stop(folder, reason)
        return run

    async def _read_and_store(
        self, job: JobRecord, run: Run, folder: RunFolder, secrets: Collection[str]
    ) -> tuple[Run, Reading]:
        """Return the run as it is stored, since output may be trimmed only up to an offset that the ledger has."""
        store, config = self._runtime.store, self._runtime.config.hiding(secrets)
        read, reading = await anyio.to_thread.run_sync(read_on, config, run, folder, False)
        if read.reading == run.reading and read.read_offset - run.read_offset < SEGMENT_BYTES // 8:
            return run, reading
        with store.change():
            store.ledger.update(read)
            if (read.tokens, read.cost_usd) != (run.tokens, run.cost_usd):
                # Before the commit, whose wait for the disk could be time enough for one more request.
                self.enforce_caps()
                enforcement.after_spending(self._runtime, job, read)
            if read.conversation != run.conversation and job.is_claimed:
                store.outbox.add(messages.session(job, read, client.command_pid(folder)))
        return read, reading
