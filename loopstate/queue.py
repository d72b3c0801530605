"""The jobs and waits as format 2 had them, for the programs that were written against that release.

This is a view of ``lifecycle.table.JobTable``, which is what Meerkat itself uses.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from loopstate.job import Job
from loopstate.lifecycle.format2 import as_old_job, landing_id_of, upgrade
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Lane
from loopstate.lifecycle.table import JobTable
from loopstate.lifecycle.waits import Wait

__all__ = ["Queue", "Wait"]


@dataclass(frozen=True)
class Queue:
    db: sqlite3.Connection

    @property
    def _table(self) -> JobTable:
        return JobTable(self.db)

    def job(self, job_id: str) -> Job | None:
        return as_old_job(record) if (record := self._table.get(job_id)) else None

    def jobs(self, ids: Iterable[str]) -> dict[str, Job]:
        return {job.id: job for job in _old(self._table.get_many(ids).values())}

    def job_named(self, identifier: str) -> Job | None:
        return as_old_job(record) if (record := self._table.named(identifier)) else None

    def active(self) -> list[Job]:
        return _old(self._table.active())

    def claimed(self) -> list[Job]:
        return _old(self._table.claimed())

    def finished_with_tree(self, before: float) -> list[str]:
        return self._table.ended_with_worktree(before)

    def left_by_old_loop(self) -> list[Job]:
        """Finished jobs from a migration that we have not yet matched with their cards."""
        return _old(self._table.left_by_taskpanel())

    def delivered(self) -> list[Job]:
        return _old(self._table.delivered())

    def delivered_on_branches(self) -> list[Job]:
        return _old(self._table.delivered_on_branches())

    def trials(self) -> list[Job]:
        return _old(self._table.of_lane(Lane.BASE_CHECK))

    def save(self, job: Job) -> None:
        stored = self._table.get(job.id)
        record = upgrade(job, self.job(landing_id_of(job.id)))
        self._table.save(replace(record, revision=stored.revision if stored else 0))
        # A landing decides the state of the card that it lands.
        if job.lane == Lane.LANDING and (card := self.job(job.card_id)) and card.record and card.is_delivered:
            self._table.save(replace(card.record, state=upgrade(replace(card, record=None), job).state))

    def amend(self, job: Job, **fields: Any) -> Job | None:
        """Change a job that no task drives, unless its card has been admitted again since ``job`` was read."""
        now = self.job(job.id)
        if now is None or now.is_running or (now.order.mark, now.phase) != (job.order.mark, job.phase):
            return None
        self.save(amended := replace(now, **fields))
        return amended

    def forget(self, job_id: str) -> None:
        self._table.forget(job_id)

    def revoke(self, job_id: str, reason: str) -> None:
        """Ask a job to end."""
        self._table.revoke(job_id, reason)

    def revoked(self) -> dict[str, str]:
        return self._table.revoked()

    def waits(self) -> dict[str, Wait]:
        return {card: replace(wait, reason=wait.text, detail="") for card, wait in self._table.waits().items()}

    def change_waits(self, before: Mapping[str, Wait], after: Mapping[str, Wait]) -> None:
        self._table.change_waits(before, after)


def _old(records: Iterable[JobRecord]) -> list[Job]:
    return [as_old_job(record) for record in records]
