"""Starting a job's next run under a keeper, and following a run to its end, whoever started it."""

import os
import shutil
import sys
import time
from dataclasses import replace

import anyio
import structlog

from loopstate.job import Job, Lane, Phase
from loopstate.ledger import Run
from loopstate.locks import take_inheritable
from loopstate.runfolder import RunFolder
from supervisor.agents.reading import Reading, events_of
from supervisor.agents.registry import KINDS
from supervisor.agents.transcript import describe
from supervisor.foundation.brief import task_dir_name
from supervisor.foundation.text import printable, tail
from supervisor.foundation.vocabulary import SCRIPT_KIND
from supervisor.keeper import client
from supervisor.keeper.program import SEGMENT_BYTES
from supervisor.keeper.survivors import end_survivors, holders_of
from supervisor.loop import consequences, intents
from supervisor.loop.context import Context
from supervisor.loop.hangs import has_nothing_more_to_say, patience
from supervisor.loop.limits import Limits
from supervisor.loop.metering import opening_reading, poll_interval, read_on, reading_of
from supervisor.loop.outcome import Ended, judge

log = structlog.get_logger()

OUTPUT_TAIL = 8000  # characters of a failed command's output that its agent gets to see
STREAM_TAIL = 128 * 1024  # bytes of an agent's stream, most of which are not for reading
READ_PAUSE = 0.02  # a run that never stops printing must not have the loop to itself
LONGEST_WAIT = 5.0
LOCK_TRIES = 25
HELD_PAUSE = 5


class CannotStart(Exception):
    """The job is parked with this reason, and the tick looks at it again after ``pause``."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


async def start_run(context: Context, job: Job, command: client.Command, label: str) -> None:
    """Store the run, then start it. From there on it is followed like any run that we find open."""
    store = context.store
    lock = await _lock_card(context, job)
    try:
        # No `await` from here to the start, so a stop either comes before this test or finds the run.
        if context.is_stopping or context.is_cut_off or job.id in store.queue.revoked():
            return
        if command.script is None and (reason := Limits.of(context.config.loop, store).why_agent_waits(job)):
            raise CannotStart(reason)
        run = _new_run(context, job, label, is_agent=command.script is None)
        with store.change():
            store.queue.save(job)
            store.ledger.open(run)
            if job.phase == Phase.WORK and job.has_card:
                store.outbox.add(intents.session(job, run))
        context.keepers[run.id] = client.start(context.config.state.run_folder(run.id), command, lock, context.nursery)
    finally:
        os.close(lock)
    if job.phase == Phase.WORK:
        what = "run started" if job.lane == Lane.WORKER else f"{job.lane} started on {job.order.work_branch}"
        log.info(what, card=job.order.identifier, kind=run.kind)
        context.courier_bell.ring()
        context.publish_bell.ring()


async def _lock_card(context: Context, job: Job) -> int:
    path = context.config.state.card_lock(job.id)
    for tries in range(LOCK_TRIES + 1):
        if (lock := take_inheritable(path)) is not None:
            return lock
        if tries == LOCK_TRIES - 1:
            for run in context.store.ledger.runs_of(job.id):
                await end_survivors(context.config.state.run_folder(run.id))
        await anyio.sleep(READ_PAUSE)
    holders = ", ".join(await anyio.to_thread.run_sync(holders_of, path)) or "a process of another user"
    reason = f"Its lock is held by {holders}, which Meerkat cannot identify. It goes on once that has ended."
    raise CannotStart(reason, HELD_PAUSE)


def _new_run(context: Context, job: Job, label: str, *, is_agent: bool) -> Run:
    run_id = f"{task_dir_name(job.order.identifier)[:40]}-{job.phase}-{os.urandom(6).hex()}"
    run = Run(
        run_id, job.id, job.order.project, job.lane, job.phase, SCRIPT_KIND, label, time.time(), job.order.subject
    )
    if not is_agent:
        return run
    earlier = context.store.ledger.runs_of(job.id)
    return replace(run, kind=job.order.kind, reading=opening_reading(context.config, job, earlier))


async def follow_run(context: Context, job: Job, run: Run) -> Ended | None:
    """Return None for a run that was stored but never started, which costs the job nothing."""
    folder = context.config.state.run_folder(run.id)
    run = await _watch(context, job, run, folder)
    is_ours = run.id in context.keepers
    if keeper := context.keepers.pop(run.id, None):
        keeper.wait()
    if not (folder.started.exists() or folder.size()):
        complaint = tail(folder.stderr(), 300)
        shutil.rmtree(folder.path, ignore_errors=True)
        with context.store.change():
            context.store.ledger.discard(run)
        # A fork leaves no exit status, so any that did not start is a trouble, and is tried again after a pause.
        if (keeper.returncode > 0) if keeper else is_ours:
            raise OSError(f"The keeper of {job.order.identifier} could not start: {complaint}")
        return None
    exit = folder.exit()
    # Only on Linux can a keeper see every process that its run left.
    if exit is None or sys.platform != "linux":
        await end_survivors(folder)
    reading = None
    if run.reading:
        run, reading = await anyio.to_thread.run_sync(read_on, context.config, run, folder, True)
    printed, stderr = (context.config.redact(text) for text in (folder.tail(STREAM_TAIL), folder.stderr()))
    if reading:
        events = (event for line in printed.split("\n") for event in events_of(KINDS[run.kind], line.encode()))
        printed = "".join(f"{words}\n" for words in map(describe, events) if words)
    ended = judge(run, exit, reading, stderr, context.config.loop, time.time())
    return replace(ended, output=tail(printable(printed + stderr), OUTPUT_TAIL))


async def _watch(context: Context, job: Job, run: Run, folder: RunFolder) -> Run:
    size, quiet_since, timeout = 0, anyio.current_time(), 0.0
    reading = reading_of(run) if run.reading else None
    with client.watching(folder) as pulse:
        while await pulse.wait(timeout):
            size_before, size = size, folder.size()
            was_over = reading is not None and has_nothing_more_to_say(reading)
            poll = poll_interval(run) if reading else None
            if reading and (size > size_before or poll):
                run, reading = await _read_and_store(context, job, run, folder)
            if size > size_before:
                folder.trim(run.read_offset if reading else size)
                if not (was_over and reading and has_nothing_more_to_say(reading)):
                    quiet_since = anyio.current_time()
                await anyio.sleep(READ_PAUSE)
            timeout = LONGEST_WAIT
            if reading:
                timeout = poll_interval(run) or timeout
                limit, reason = patience(reading, size > 0, context.config.loop)
                if (left := quiet_since + limit - anyio.current_time()) > 0:
                    timeout = min(timeout, left)
                elif was_over or folder.size() == size:
                    client.stop(folder, reason)
    return run


async def _read_and_store(context: Context, job: Job, run: Run, folder: RunFolder) -> tuple[Run, Reading]:
    """Return the run as it is stored, since output may be trimmed only up to an offset that the ledger has."""
    read, reading = await anyio.to_thread.run_sync(read_on, context.config, run, folder, False)
    if read.reading == run.reading and read.read_offset - run.read_offset < SEGMENT_BYTES // 8:
        return run, reading
    with context.store.change():
        context.store.ledger.update(read)
        if (read.tokens, read.cost_usd) != (run.tokens, run.cost_usd):
            # Before the commit, whose wait for the disk could be time enough for one more request.
            consequences.enforce_caps(context)
            consequences.after_spending(context, job, read)
        if read.conversation != run.conversation and job.has_card:
            context.store.outbox.add(intents.session(job, read, client.command_pid(folder)))
            context.courier_bell.ring()
            context.publish_bell.ring()
    return read, reading
