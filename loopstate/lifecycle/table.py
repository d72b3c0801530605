"""The stored jobs, and the waits of the cards that have no running job."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from loopstate.lifecycle.record import JobRecord, landing_id
from loopstate.lifecycle.states import STATES, Active, Lane, Open, Returned, State
from loopstate.lifecycle.waits import Wait

T = TypeVar("T")
_adapter_for: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def _is_in(group: type[State]) -> str:
    return f"state IN ({', '.join(repr(name) for name, state in STATES.items() if issubclass(state, group))})"


_IS_ACTIVE, _IS_OPEN = _is_in(Active), _is_in(Open)


@dataclass(frozen=True)
class JobTable:
    db: sqlite3.Connection

    def get(self, job_id: str) -> JobRecord | None:
        return next(iter(self._select("id = ?", job_id)), None)

    def get_many(self, ids: Iterable[str]) -> dict[str, JobRecord]:
        return {job.id: job for job in self._select("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))}

    def named(self, identifier: str) -> JobRecord | None:
        where = "identifier = ? AND lane IN ('worker', 'reviewer', 'researcher') ORDER BY updated_at DESC"
        return next(iter(self._select(where, identifier)), None)

    def landing_of(self, job: JobRecord) -> JobRecord | None:
        """The landing that has the card in its batch, and otherwise the card's own."""
        if job.is_accepted or isinstance(job.state, Returned):
            cards = "SELECT json_extract(value, '$.spec.subjects[0].card_id') FROM json_each(body, '$.work.batch')"
            for leader in self._select(f"{_IS_ACTIVE} AND lane = 'landing' AND ? IN ({cards})", job.id):
                return leader
        return self.get(job.landing_id) if job.landing_id else None

    def landing_that_returned(self, job: JobRecord) -> JobRecord | None:
        """The landing whose failure began the worker's present round, if one did."""
        landing = self.get(landing_id(job.id)) if job.work.returned_tip else None
        return landing if landing and landing.subject.tip == job.work.returned_tip else None

    def accepted(self) -> list[JobRecord]:
        """The jobs whose work waits for a landing or is in one, in the order in which they came to that."""
        return self._select("state IN ('accepted', 'landing') ORDER BY updated_at")

    def landings_on(self, commit: str) -> list[JobRecord]:
        """Those that have made this commit, and those that began from it and have failed or wait."""
        where = "state IN ('failed', 'waiting') AND lane = 'landing' AND json_extract(body, '$.worktree.start') = ?"
        return [*self.landings_that_made([commit]), *self._select(where, commit)]

    def landings_that_made(self, commits: Iterable[str]) -> list[JobRecord]:
        where = "lane = 'landing' AND json_extract(body, '$.worktree.head') IN (SELECT value FROM json_each(?))"
        return self._select(where, json.dumps(list(commits)))

    def active(self) -> list[JobRecord]:
        return self._select(f"{_IS_ACTIVE} ORDER BY rowid")

    def claimed(self) -> list[JobRecord]:
        return [job for job in self.active() if job.is_claimed]

    def delivered(self) -> list[JobRecord]:
        """The jobs whose delivery is not closed yet."""
        return self._select(f"{_IS_OPEN} ORDER BY rowid")

    def delivered_ids(self, *, with_undecided: bool) -> list[str]:
        """An undecided job waits only for a verdict or for a human."""
        undecided = "state IN ('delivered', 'reviewing') AND json_extract(body, '$.state.wait') IS NULL"
        query = f"SELECT id FROM jobs WHERE {_IS_OPEN} AND (? OR NOT ({undecided})) ORDER BY rowid"
        return [job_id for (job_id,) in self.db.execute(query, (with_undecided,))]

    def delivered_on_branches(self) -> list[JobRecord]:
        return self._select(f"{_IS_OPEN} AND json_extract(body, '$.worktree.name') > ''")

    def merged_since(self, moment: float) -> dict[str, list[str]]:
        """The ids of the closed jobs whose work a branch has gained, by project and oldest first."""
        rows = self.db.execute(
            """SELECT json_extract(body, '$.spec.checkout.project'), id FROM jobs
               WHERE state = 'closed' AND updated_at > ? AND json_extract(body, '$.state.merged_in') > ''
               ORDER BY updated_at""",
            (moment,),
        )
        by_project: dict[str, list[str]] = {}
        for project, job_id in rows:
            by_project.setdefault(project, []).append(job_id)
        return by_project

    def built_on(self, commit: str) -> list[JobRecord]:
        """The workers that start from a predecessor's commit, directly or through other cards."""
        has_it = "? IN (SELECT value FROM json_each(body, '$.spec.predecessors'))"
        direct = self._select(f"lane = 'worker' AND state != 'closed' AND {has_it}", commit)
        tips = [job.delivery.tip for job in direct if job.delivery and job.delivery.tip not in (None, commit)]
        return [*direct, *(job for tip in tips for job in self.built_on(str(tip)))]

    def texts_with(self, word: str) -> Iterator[tuple[str, list[str]]]:
        """The id, title, description, summary and answer of each card's job. Most that lack the word are left out."""
        paths = "'$.spec.card.title', '$.spec.card.description', '$.work.summary', '$.work.answer'"
        pattern = f"%{word}%" if word.isascii() and word.isalnum() else "%"  # far quicker than reading the JSON
        where = "lane IN ('worker', 'researcher') AND body LIKE ?"
        for job_id, texts in self.db.execute(
            f"SELECT id, json_extract(body, {paths}) FROM jobs WHERE {where}", (pattern,)
        ):
            yield job_id, [each or "" for each in json.loads(texts)]

    def closed_with_attachments(self, before: float) -> list[JobRecord]:
        has_some = "json_array_length(body, '$.conversation.attachments') > 0"
        return self._select(f"state = 'closed' AND updated_at < ? AND {has_some}", before)

    def landings(self) -> list[JobRecord]:
        return self.of_lane(Lane.LANDING)

    def of_lane(self, lane: Lane) -> list[JobRecord]:
        return self._select("lane = ? ORDER BY updated_at", lane)

    def ended_with_worktree(self, before: float) -> list[str]:
        where = f"NOT {_IS_ACTIVE} AND updated_at < ? AND json_extract(body, '$.worktree.start') > ''"
        return [job_id for (job_id,) in self.db.execute(f"SELECT id FROM jobs WHERE {where}", (before,))]

    def left_by_taskpanel(self) -> list[JobRecord]:
        """Ended jobs from a migration that we have not yet matched with their cards."""
        return self._select("state = 'released' AND lane = 'worker' AND json_extract(body, '$.spec.card.title') = ''")

    def save(self, job: JobRecord) -> JobRecord | None:
        """Store the job and return it, or return None if someone else has changed it since it was read."""
        changed = self.db.execute(
            """INSERT INTO jobs (id, identifier, lane, state, revision, updated_at, body)
               VALUES (:id, :identifier, :lane, :state, :revision + 1, :now, :body)
               ON CONFLICT (id) DO UPDATE SET
                   identifier = :identifier, lane = :lane, state = :state, revision = :revision + 1,
                   updated_at = :now, body = :body, revoked = CASE WHEN :is_active THEN revoked END
               WHERE revision = :revision""",
            {**columns_of(job), "revision": job.revision, "now": time.time(), "is_active": job.is_active},
        ).rowcount
        return replace(job, revision=job.revision + 1) if changed else None

    def forget(self, job_id: str) -> None:
        self.db.execute("DELETE FROM jobs WHERE id = ?", (job_id,))

    def revoke(self, job_id: str, reason: str) -> None:
        """Ask a job to end. The request has its own column, so that the pool stays a running job's only writer."""
        self.db.execute(
            f"UPDATE jobs SET revoked = ? WHERE id = ? AND {_IS_ACTIVE} AND revoked IS NULL", (reason, job_id)
        )

    def revoked(self) -> dict[str, str]:
        rows = self.db.execute(f"SELECT id, revoked FROM jobs WHERE {_IS_ACTIVE} AND revoked IS NOT NULL")
        return {job_id: reason for job_id, reason in rows}  # noqa: C416 - a cursor is no mapping

    def waits(self) -> dict[str, Wait]:
        """Why each card or waiting job did not start in the last pass."""
        return {card_id: _read_wait(body) for card_id, body in self.db.execute("SELECT card_id, body FROM waits")}

    def change_waits(self, before: Mapping[str, Wait], after: Mapping[str, Wait]) -> None:
        self.db.executemany("DELETE FROM waits WHERE card_id = ?", [(card,) for card in before.keys() - after.keys()])
        self.db.executemany(
            "INSERT OR REPLACE INTO waits VALUES (?, ?)",
            [(card, json.dumps(vars(wait))) for card, wait in after.items() if before.get(card) != wait],
        )

    def _select(self, where: str, *values: object) -> list[JobRecord]:
        rows = self.db.execute(f"SELECT state, revision, body FROM jobs WHERE {where}", values)
        return [_read_job(*row) for row in rows]


def columns_of(job: JobRecord) -> dict[str, str]:
    body = {name: value for name, value in vars(job).items() if name != "revision"}
    return {
        "id": job.id,
        "identifier": job.identifier,
        "lane": job.lane,
        "state": job.state.name(),
        "body": json.dumps(body, default=vars),
    }


@lru_cache(maxsize=128)  # a running job is read many times between two changes
def _read_job(state: str, revision: int, body: str) -> JobRecord:
    fields = json.loads(body)
    return typed(JobRecord, {**fields, "state": typed(STATES[state], fields["state"]), "revision": revision})


@lru_cache(maxsize=128)  # many cards share one wait
def _read_wait(body: str) -> Wait:
    return typed(Wait, json.loads(body))


def typed(kind: type[T], fields: object) -> T:
    value: T = _adapter_for(kind).validate_python(fields)
    return value
