"""Frees the disk of what is older than RETENTION. Whatever may be the only copy of some work stays."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Closed
from loopstate.locks import is_locked
from supervisor.foundation import attachments
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.acceptance.merged_work import as_it_stands
from supervisor.loop.host.locks import is_taken
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_target, project_of
from supervisor.loop.jobs import confinement
from supervisor.loop.jobs.types import type_of
from supervisor.loop.jobs.worktree import git_variables
from supervisor.loop.log import log
from supervisor.loop.runtime import Backoff, Runtime
from supervisor.workspace import kept, repository
from supervisor.workspace.worktrees import worktree as worktrees

INTERVAL = 3600
SHORTEST_INTERVAL = 2  # with less, a supervisor on a busy machine would never find itself idle


@dataclass(frozen=True)
class Cleanup:
    runtime: Runtime
    worktree_lock: anyio.Lock

    async def run(self) -> None:
        backoff = Backoff("cannot remove old runs and worktrees")
        while True:
            async with backoff.on_error():
                with self.runtime.activity.busy():
                    await self.run_once()
            await anyio.sleep(min(INTERVAL, max(SHORTEST_INTERVAL, self.runtime.config.loop.retention)))

    async def run_once(self) -> None:
        """Remove old run folders, sandboxes, attachments, kept refs and merged worktrees. The ledger stays whole."""
        store, state = self.runtime.store, self.runtime.config.state
        before = self.runtime.clock() - self.runtime.config.loop.retention
        for folder in list(state.runs.iterdir()):
            run = store.ledger.run(folder.name)
            is_old = run and run.ended_at and run.ended_at < before
            if run and is_old and self._has_ended(run.job_id) and not is_taken(state, run.job_id):
                await anyio.to_thread.run_sync(shutil.rmtree, folder, True)
                lock, newest = state.card_lock(run.job_id), store.ledger.runs_of(run.job_id)[-1]
                if (job := store.jobs.get(run.job_id)) and not job.is_active and newest.id == run.id:
                    await confinement.tidy(self.runtime.config, job, keeps_home=False)
                if self._has_ended(run.job_id) and not is_locked(lock):
                    lock.unlink(missing_ok=True)
        for closed in store.jobs.closed_with_attachments(before):
            attachments.forget(state, closed.conversation.attachments)
        refs: dict[Path, set[str]] = {}  # each repository's kept commits
        roots: set[Path] = set()
        for job_id in store.jobs.ended_with_worktree(before):
            # A card that is retried meanwhile waits for this, and then finds its worktree there or gone.
            async with self.worktree_lock:
                if (
                    (job := store.jobs.get(job_id))
                    and not job.is_active
                    and type_of(job).delivers
                    and not is_taken(state, job_id)
                ):
                    with suppress(MeerkatError):
                        await self._remove_if_merged(job)
                        await self._drop_kept_commits(job, refs)
            if job and (worktree := worktree_of(job)):
                roots.add(worktree.root)
        for root in roots:
            with suppress(MeerkatError):
                await kept.drop_lost(root, before)

    async def _drop_kept_commits(self, job: JobRecord, refs: dict[Path, set[str]]) -> None:
        """Drop the refs of a closed card. If its branch is gone and its work is not merged, the last one stays."""
        if not (isinstance(job.state, Closed) and (worktree := worktree_of(job))):
            return
        root, last = worktree.root, job.accepted
        if root not in refs:
            refs[root] = await kept.kept_refs(root)
        tips = [each.tip for each in (*job.earlier_deliveries, job.delivery, last) if each and each.tip]
        if own := refs[root].intersection(kept.kept_ref(job.identifier, tip) for tip in tips):
            is_merged = (await as_it_stands(self.runtime.config, job)).has_landed
            if not (is_merged or await repository.find_commit(root, worktree.ref)):
                own.discard(kept.kept_ref(job.identifier, tips[-1]))
            for ref in own:
                await kept.drop(root, ref)
            self.runtime.config.state.decision_lock(job.id).unlink(missing_ok=True)

    def _has_ended(self, job_id: str) -> bool:
        return (job := self.runtime.store.jobs.get(job_id)) is None or not job.is_active

    async def _remove_if_merged(self, job: JobRecord) -> None:
        config, worktree = self.runtime.config, worktree_of(job)
        if not (worktree and worktree.path.is_dir() and project_of(config, job)) or job.has_only_ignored_work:
            return
        is_merged = await repository.is_ancestor(
            worktree.root, worktree.ref, await merge_target(config, job, worktree.root)
        )
        if is_merged and await worktrees.remove(worktree, env=await git_variables(config, job)):
            config.state.ignore_rules(job.id).unlink(missing_ok=True)
            log.info("removed its merged worktree", card=job.identifier)
