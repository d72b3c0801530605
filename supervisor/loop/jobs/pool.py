"""The pool: one task for each running job, so that a long step never delays another card.

A task remembers nothing. It reads its job, takes one step, stores the decision and reads again, so recovery after a
crash is the same loop started anew.
"""

import sqlite3
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import anyio.lowlevel

from loopstate.ledger import Run
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Phase
from loopstate.lifecycle.transitions import Deferred, GaveUp, Restarted, Revoked, WorkRefused, advance
from loopstate.lifecycle.waits import MustWait, WaitCode
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.board_sync import messages
from supervisor.loop.host.locks import TAKEN, is_taken
from supervisor.loop.host.paths import working_directory
from supervisor.loop.jobs import confinement, outside_watch, retries
from supervisor.loop.jobs.job_type import Decision, JobType, Tools
from supervisor.loop.jobs.types import type_of
from supervisor.loop.limits import enforcement
from supervisor.loop.limits.resources import is_full, tells_of_disk_trouble
from supervisor.loop.log import log
from supervisor.loop.runs.outcome import RunResult, as_disk_full
from supervisor.loop.runs.runner import Runner
from supervisor.loop.runtime import Backoff, Topic
from supervisor.workspace.git import GitInterrupted

DISK_PAUSE = 5
_STEPS_WITHOUT_FOLDER = (Phase.CLAIM, Phase.PREPARE, Phase.LAND)  # the last asks first whether it has landed
_RUNS_OF_GIT = (Phase.SETUP, Phase.COMMIT)  # set-up checks out the submodules

StartTask = Callable[[Callable[[str], Coroutine[Any, Any, None]], str], object]


class Pool:
    def __init__(self, tools: Tools, runner: Runner, start_task: StartTask, types: Collection[JobType]) -> None:
        self._tools, self._runner, self._start_task = tools, runner, start_task
        self._runtime, self._store = tools.runtime, tools.runtime.store
        self.types = types  # the only ones that it runs
        self.driving: set[str] = set()  # the jobs that have a task

    @property
    def is_stopping(self) -> bool:
        return self._runner.is_stopping

    def reconcile(self) -> None:
        """Give every job that needs one its task, and stop the runs that must not go on."""
        self._runner.stop_unwanted_runs()
        revoked = self._store.jobs.revoked()
        for job in self._store.jobs.active():
            if type_of(job) in self.types and job.id not in self.driving and (job.is_running or job.id in revoked):
                self.driving.add(job.id)
                self._start_task(self._drive, job.id)

    async def _drive(self, job_id: str) -> None:
        backoff = Backoff("a job cannot go on")
        try:
            while True:
                async with backoff.on_error():
                    if not await self._take_step(job_id):
                        return
        finally:
            self.driving.discard(job_id)
            self._runtime.changes.publish(Topic.PASS_WANTED)

    async def _take_step(self, job_id: str) -> bool:
        """Return whether the job still needs this task."""
        job = self._store.jobs.get(job_id)
        if job is None or not job.is_active:
            return False
        if run := self._store.ledger.open_run(job_id):
            await self._finish_run(job, run)
        elif reason := self._store.jobs.revoked().get(job_id):
            await self._record(Decision(job, Revoked(reason)))
        elif not job.is_running:
            return False
        elif self.is_stopping:
            reason = "The supervisor was stopped. It goes on where it stopped."
            await self._record(retries.wait(job, WaitCode.INTERRUPTED, reason))
        elif type_of(job).delivers and is_taken(self._tools.config.state, job_id):
            await self._record(Decision(job, Deferred(TAKEN)))
        elif job.is_claimed and self._tools.connection.has_lease_lapsed:
            reason = "It waits until the board confirms that the card is still ours."
            await self._record(retries.wait(job, WaitCode.CLAIM_UNCONFIRMED, reason))
        else:
            async with self._noting_faults(job):
                if decision := await self._start_step(job):
                    await self._record(decision, durable=not _can_skip_fsync(job, decision))
        return True

    @asynccontextmanager
    async def _noting_faults(self, job: JobRecord, result: RunResult | None = None) -> AsyncIterator[None]:
        """Make an error that no step foresaw the job's wait, so that the card shows it and the slot is free."""
        try:
            yield
        except (sqlite3.Error, GitInterrupted):
            raise  # the machine's fault, so the same is simply tried again
        except Exception as error:
            has_open_run = result is None and self._store.ledger.open_run(job.id)
            if has_open_run or not job.is_running or tells_of_disk_trouble(str(error)):
                raise
            log.exception("a step failed", card=job.identifier, step=job.step)
            await self._record(retries.after_fault(job, error, result, self._runtime.clock()), result)

    async def _start_step(self, job: JobRecord) -> Decision | None:
        """Return the step's decision, or None if the step has started a run."""
        assert job.step
        job_type, now = type_of(job), self._runtime.clock
        try:
            await confinement.catch_up(self._tools.config, job)
            if job.step not in _STEPS_WITHOUT_FOLDER and not working_directory(job).is_dir():
                return Decision(job, Restarted())
            outcome = await job_type.steps[job.step].start(self._tools, job)
            if isinstance(outcome, Decision):
                return outcome
            outcome = await confinement.before_run(self._tools, outcome)
            await self._runner.start(await outside_watch.before_run(self._tools.config, outcome))
        except MustWait as stop:
            return Decision(job, Deferred(stop.wait))
        except MeerkatError as error:
            if tells_of_disk_trouble(error.message):
                return retries.wait(job, WaitCode.DISK_FULL, error.message, now() + DISK_PAUSE)
            if isinstance(error, GitInterrupted):
                return retries.wait(job, WaitCode.RETRY, error.message, now() + retries.GIT_PAUSE)
            return job_type.on_error(job, error, now()) if job_type.on_error else retries.give_up(job, error.message)
        return None

    async def _finish_run(self, job: JobRecord, run: Run) -> None:
        state = self._tools.config.state
        if (result := await self._runner.follow(job, run)) is None:
            return
        if is_full(state.path, working_directory(job)):
            result = as_disk_full(result)
        async with self._noting_faults(job, result):
            warns = type_of(job).warns_subject
            job, result, not_started = await confinement.after_run(self._tools, job, result, warns_subject=warns)
            job = await outside_watch.after_run(self._runtime, job, result, warns_subject=warns)
            async with self._noting_faults(job, result):  # again, so that a fault of the step keeps the new warnings
                await self._record(not_started or await self._end_step(job, result), result)
        folder = state.run_folder(run.id)
        folder.trim(folder.size())

    async def _end_step(self, job: JobRecord, result: RunResult) -> Decision:
        tools, run = self._tools, result.run
        step = type_of(job).steps[run.phase]
        job = await step.observe(tools, job, result) if step.observe else job
        assert step.end
        decision = retries.after_interruption(job, result, tools.now, tools.backoff)
        if decision and isinstance(decision.event, GaveUp):
            decision = type_of(job).after_lost_runs(job, decision)
        if run.phase in _RUNS_OF_GIT:
            decision = decision or retries.after_cut_off_git(job, result, tools.now)
        decision = decision or await step.end(tools, job, result)
        if run.phase == Phase.WORK and job.is_claimed:
            decision = replace(decision, intents=(messages.session(decision.job, result.run), *decision.intents))
        return decision

    async def _record(self, decision: Decision, result: RunResult | None = None, *, durable: bool = True) -> None:
        """Store the run's end, the job's next state and what the board must hear, together or not at all."""
        store, job = self._store, advance(decision.job, decision.event)
        job_type = type_of(job)
        if not job.is_active and job_type.clean_up:
            await job_type.clean_up(job)
        if not job.is_active:
            await outside_watch.before_end(job)
        with store.change(durable=durable):
            if not (saved := store.jobs.save(job)):
                return  # someone else has changed the job, so the task reads it again
            for intent in decision.intents:
                store.outbox.add(intent)
            if result:
                store.ledger.update(result.run)
            if result and result.run.is_agent:
                enforcement.after_agent_run(self._runtime, job, result.run, result.failure)
            if not job.is_active and job_type.on_end:
                job_type.on_end(self._runtime, saved)
        if result or not job.is_active:
            outside_watch.forget(self._tools.config, job)
        if not job.is_running:  # not sooner, which would delay the delivery. Each run clears away the one before
            await confinement.tidy(self._tools.config, job, keeps_home=job.is_active or job_type.delivers)
        if result and result.run.is_agent:
            self._runner.enforce_caps()
        if not job.is_active:
            job_type.log_end(job)
        elif result and job.wait:
            log.info("waits", card=job.identifier, cause=job.wait.reason.partition("\n")[0])
        elif result and isinstance(decision.event, WorkRefused):
            cause = (job.conversation.next_message or "").partition("\n")[0]
            log.info("sent back to its agent", card=job.identifier, cause=cause)
        await anyio.lowlevel.checkpoint()


def _can_skip_fsync(before: JobRecord, decision: Decision) -> bool:
    """Whether the step, if a power cut made us forget it, would only be taken again with the same result."""
    after = advance(decision.job, decision.event)
    return after.is_running and after.worktree == before.worktree and not decision.intents
