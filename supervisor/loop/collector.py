"""Frees the disk of what is older than the retention time. Whatever may be the only copy of some work stays."""

import shutil
import time
from contextlib import suppress

import anyio
import structlog

from loopstate.job import Job, Lane
from loopstate.locks import is_locked
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.context import Context
from supervisor.loop.deliveries import merge_target, project_of
from supervisor.loop.trees import git_variables
from supervisor.loop.trouble import Trouble
from supervisor.loop.workplace import worktree_of
from supervisor.workspace import repository
from supervisor.workspace.worktrees import worktree as worktrees

log = structlog.get_logger()

INTERVAL = 3600


async def run_collector(context: Context) -> None:
    trouble = Trouble("cannot collect old runs and worktrees")
    while True:
        async with trouble.retrying():
            context.is_collecting = True
            try:
                await collect(context, time.time() - context.config.loop.retention)
            finally:
                context.is_collecting = False
                context.tick_bell.ring()
        await anyio.sleep(min(INTERVAL, context.config.loop.retention))


async def collect(context: Context, before: float) -> None:
    """The ledger keeps every run's outcome and cost."""
    store, state = context.store, context.config.state
    for folder in list(state.runs.iterdir()):
        run = store.ledger.run(folder.name)
        if run and run.ended_at and run.ended_at < before and _is_over(context, run.job_id):
            await anyio.to_thread.run_sync(shutil.rmtree, folder, True)
            lock = state.card_lock(run.job_id)
            if _is_over(context, run.job_id) and not is_locked(lock):
                lock.unlink(missing_ok=True)
    for job_id in store.queue.finished_with_tree(before):
        # A card that is retried meanwhile waits for this, and then finds its worktree there or gone.
        async with context.tree_lock:
            if (job := store.queue.job(job_id)) and not job.is_active:
                with suppress(MeerkatError):
                    await _collect_tree(context, job)


def _is_over(context: Context, job_id: str) -> bool:
    return (job := context.store.queue.job(job_id)) is None or not job.is_active


async def _collect_tree(context: Context, job: Job) -> None:
    worktree, project = worktree_of(job), project_of(context.config, job)
    if not (worktree and project and job.tree and worktree.path.is_dir()):
        return
    target = await merge_target(context.config, job, worktree.root)
    if not await repository.is_ancestor(worktree.root, worktree.ref, target):
        return
    if job.holds_only_ignored_work or job.lane != Lane.WORKER:
        return
    if await worktrees.remove(worktree, env=await git_variables(context, job)):
        context.config.state.ignore_rules(job.id).unlink(missing_ok=True)
        log.info("removed its merged worktree", card=job.order.identifier)
