"""The queue: the jobs that we have taken on, and why the other cards wait."""

import json
import sqlite3
import time
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any

from loopstate.job import Job


@dataclass(frozen=True)
class Wait:
    reason: str
    is_passing: bool = False  # whatever ends it also wakes the supervisor
    ends_with_retry: bool = False


@dataclass(frozen=True)
class Queue:
    db: sqlite3.Connection

    def job(self, job_id: str) -> Job | None:
        return next(iter(self._select("id = ?", job_id)), None)

    def jobs(self, ids: Iterable[str]) -> dict[str, Job]:
        return {job.id: job for job in self._select("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))}

    def job_named(self, identifier: str) -> Job | None:
        return next(
            iter(self._select("identifier = ? AND id NOT GLOB '*:*' ORDER BY updated_at DESC", identifier)), None
        )

    def active(self) -> list[Job]:
        return self._select("is_active")

    def claimed(self) -> list[Job]:
        return [job for job in self.active() if job.claim_version is not None]

    def finished_with_tree(self, before: float) -> list[str]:
        query = "SELECT id FROM jobs WHERE NOT is_active AND updated_at < ? AND json_extract(body, '$.tree.start') > ''"
        return [row["id"] for row in self.db.execute(query, (before,))]

    def left_by_old_loop(self) -> list[Job]:
        """Finished jobs from a migration that we have not yet matched with their cards."""
        return self._select(
            "NOT is_active AND NOT is_delivered AND json_extract(body, '$.order.title') = '' AND id NOT GLOB '*:*'"
        )

    def delivered(self) -> list[Job]:
        return self._select("is_delivered")

    def delivered_on_branches(self) -> list[Job]:
        return self._select("is_delivered AND json_extract(body, '$.tree.name') > ''")

    def trials(self) -> list[Job]:
        return self._select("id GLOB 'trial:*' ORDER BY updated_at")

    def _select(self, where: str, *values: object) -> list[Job]:
        query = f"SELECT body FROM jobs WHERE {where}"
        return [Job.from_json(row["body"]) for row in self.db.execute(query, values)]

    def save(self, job: Job) -> None:
        self.db.execute(
            """INSERT INTO jobs (id, identifier, is_active, is_delivered, updated_at, body) VALUES (?, ?, ?, ?, ?, ?)
               ON CONFLICT (id) DO UPDATE SET is_active = excluded.is_active, updated_at = excluded.updated_at,
                   body = excluded.body, is_delivered = excluded.is_delivered,
                   revoked = CASE WHEN excluded.is_active THEN revoked END""",
            (job.id, job.order.identifier, job.is_active, job.is_delivered, time.time(), job.to_json()),
        )

    def amend(self, job: Job, **fields: Any) -> Job | None:
        """Change a job that no task drives, unless its card has been admitted again since ``job`` was read."""
        now = self.job(job.id)
        if now is None or now.is_running or (now.order.mark, now.phase) != (job.order.mark, job.phase):
            return None
        self.save(amended := replace(now, **fields))
        return amended

    def forget(self, job_id: str) -> None:
        self.db.execute("DELETE FROM jobs WHERE id = ?", (job_id,))

    def revoke(self, job_id: str, reason: str) -> None:
        """Ask a job to end. This has a column of its own, so that whoever drives the job stays its only writer."""
        self.db.execute("UPDATE jobs SET revoked = ? WHERE id = ? AND is_active AND revoked IS NULL", (reason, job_id))

    def revoked(self) -> dict[str, str]:
        rows = self.db.execute("SELECT id, revoked FROM jobs WHERE is_active AND revoked IS NOT NULL")
        return {row["id"]: row["revoked"] for row in rows}

    def waits(self) -> dict[str, Wait]:
        rows = self.db.execute("SELECT card_id, reason, is_passing, ends_with_retry FROM waits")
        return {card_id: Wait(reason, *map(bool, flags)) for card_id, reason, *flags in rows}

    def change_waits(self, before: Mapping[str, Wait], after: Mapping[str, Wait]) -> None:
        self.db.executemany("DELETE FROM waits WHERE card_id = ?", [(card,) for card in before.keys() - after.keys()])
        self.db.executemany(
            "INSERT OR REPLACE INTO waits VALUES (?, ?, ?, ?)",
            [(card, *astuple(wait)) for card, wait in after.items() if before.get(card) != wait],
        )
