"""The pool: one task for each job, so that a long step never delays another card.

A task holds no state of its own. It reads its job, takes one step, stores the decision and reads again, so recovery
after a crash is the same loop started anew.
"""

import time
from dataclasses import dataclass, replace

import anyio.lowlevel
import structlog
from anyio.abc import TaskGroup

from loopstate.job import Job, Lane, Phase, Result
from loopstate.ledger import Outcome, Run
from supervisor.foundation.errors import MeerkatError
from supervisor.keeper import client
from supervisor.loop import consequences, policy, steps, trees
from supervisor.loop.context import Context
from supervisor.loop.outcome import Ended, blame_the_disk
from supervisor.loop.questions import after_agents_turn
from supervisor.loop.runs import CannotStart, follow_run
from supervisor.loop.scratch import clear_scratch
from supervisor.loop.shortages import is_full, tells_of_disk_trouble
from supervisor.loop.trouble import Trouble
from supervisor.loop.workplace import branch_of, working_directory

log = structlog.get_logger()

DISK_PAUSE = 5


@dataclass
class Pool:
    context: Context
    tasks: TaskGroup

    def reconcile(self) -> None:
        """Give every job that needs one its task, and stop the runs that must not go on."""
        context, store = self.context, self.context.store
        revoked = store.queue.revoked()
        for_all = client.Stop.ASKED if context.is_stopping else client.Stop.CUT_OFF if context.is_cut_off else None
        for run in store.ledger.open_runs() if revoked or for_all else ():
            if reason := client.Stop.REVOKED if run.job_id in revoked else for_all:
                client.stop(context.config.state.run_folder(run.id), reason)
        consequences.enforce_caps(context)  # a cap may have been lowered
        for job in store.queue.active():
            is_ours = job.lane == Lane.LANDING or not context.only_lands
            if is_ours and job.id not in context.driving and (job.is_running or job.id in revoked):
                self.context.driving.add(job.id)
                self.tasks.start_soon(self._drive, job.id)

    async def _drive(self, job_id: str) -> None:
        trouble = Trouble("a job cannot go on")
        try:
            while True:
                async with trouble.retrying():
                    if not await self._step(job_id):
                        return
        finally:
            self.context.driving.discard(job_id)
            self.context.tick_bell.ring()

    async def _step(self, job_id: str) -> bool:
        """Return whether the job still needs this task."""
        context, store = self.context, self.context.store
        job = store.queue.job(job_id)
        if job is None or not job.is_active:
            return False
        if run := store.ledger.open_run(job_id):
            if ended := await follow_run(context, job, run):
                if is_full(context.config.state.path, working_directory(job)):
                    ended = blame_the_disk(ended)
                await self._record(await self._judge(job, ended), ended)
                folder = context.config.state.run_folder(run.id)
                folder.trim(folder.size())
        elif reason := store.queue.revoked().get(job_id):
            await self._record(policy.drop(job, reason))
        elif job.is_parked:
            return False
        elif context.is_stopping:
            await self._record(policy.park(job, "The supervisor was stopped. It goes on where it stopped.", 0))
        elif job.claim_version is not None and context.lease.has_lapsed(context.config.loop.cut_off_timeout):
            await self._record(policy.park(job, "It waits until the board confirms that the card is still ours.", 0))
        elif acted := await self._act(job):
            await self._record(acted, durable=not _is_mere_progress(job, acted))
        return True

    async def _judge(self, job: Job, ended: Ended) -> policy.Decision:
        job = await trees.observe(self.context, job, ended.run)
        if ended.reading and ended.run.outcome == Outcome.SUCCEEDED and job.has_card:
            seen = await after_agents_turn(self.context, policy.remember_work(job, ended))
            if isinstance(seen, policy.Decision):
                return policy.with_session(seen, ended.run)
            job = seen
        return policy.after_run(job, ended, time.time(), self.context.config.loop.retry_backoff)

    async def _act(self, job: Job) -> policy.Decision | None:
        if job.phase not in (Phase.CLAIM, Phase.PREPARE) and not working_directory(job).is_dir():
            return policy.Decision(replace(job, phase=Phase.PREPARE))
        try:
            return await steps.STEPS[job.phase](self.context, job)
        except CannotStart as held:
            return policy.park(job, str(held), time.time() + held.pause)
        except MeerkatError as error:
            if tells_of_disk_trouble(error.message):
                return policy.park(job, error.message, time.time() + DISK_PAUSE)
            if job.lane == Lane.LANDING:
                return policy.park(job, error.message, time.time() + policy.LANDING_PAUSE)  # no fault of the work
            return policy.fail(job, error.message)

    async def _record(self, decision: policy.Decision, ended: Ended | None = None, *, durable: bool = True) -> None:
        """The run's end, the job's next state and what the board must hear are stored together or not at all."""
        context, store, job = self.context, self.context.store, decision.job
        if not job.is_active:
            await clear_scratch(job)
        with store.change(durable=durable):
            store.queue.save(job)
            for intent in decision.intents:
                store.outbox.add(intent)
            if ended:
                store.ledger.update(ended.run)
            if ended and ended.reading:
                consequences.after_agent_run(context, job, ended.run, ended.failure)
            if not job.is_active:
                consequences.after_job(context, job)
        if not job.is_active:
            context.reconsider(job.id)
        if decision.intents:
            context.courier_bell.ring()
            context.publish_bell.ring()
        if ended and ended.reading:
            consequences.enforce_caps(context)
        _announce(job, ended.run if ended else None)
        await anyio.lowlevel.checkpoint()


def _is_mere_progress(before: Job, decision: policy.Decision) -> bool:
    """Whether the step, if a power cut made us forget it, would only be taken again with the same result."""
    job = decision.job
    return job.lane == Lane.WORKER and job.is_running and job.tree == before.tree and not decision.intents


def _announce(job: Job, ended: Run | None) -> None:
    card, cause = job.order.identifier, (job.reason or "").partition("\n")[0]
    if job.lane == Lane.TRIAL:
        if job.result == Result.PASSED:
            log.info("the base passes its set-up and checks", project=job.order.project)
        elif job.result:
            log.warning("the base fails, so the project's cards are held", project=job.order.project, cause=cause)
    elif job.lane != Lane.WORKER and job.result:
        log.info(f"{job.lane} {job.result}", card=card, cause=cause or None)
    elif job.result == Result.ASKED:
        log.info("waits for an answer", card=card)
    elif job.result == Result.PASSED:
        log.info("ready for review", card=card, branch=branch_of(job), checked=bool(job.order.recipe.verify))
    elif job.result == Result.FAILED:
        log.warning("blocked", card=card, cause=cause)
    elif job.result == Result.DROPPED:
        log.info("let go", card=card, cause=cause)
    elif ended and job.is_parked:
        log.info("paused", card=card, cause=cause)
    elif ended and ended.phase != Phase.WORK and job.phase == Phase.WORK and ended.cause:
        log.info("sent back to its agent", card=card, cause=(job.feedback or "").partition("\n")[0])
