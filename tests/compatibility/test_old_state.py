"""A database that the release wrote opens whole, and an upgrade that does not finish leaves it as it was."""

import dataclasses
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from loopstate import database
from loopstate.errors import StateError
from loopstate.paths import StateDir
from loopstate.store import open_store
from tests.compatibility import interrupted_upgrade
from tests.compatibility.release import RECORDS

# Format 1 stored jobs and runs in the same way. Only these differed.
BACK_TO_FORMAT_1 = """
    ALTER TABLE waits DROP COLUMN ends_with_retry;
    CREATE INDEX stacked_jobs ON jobs (id) WHERE is_delivered AND json_array_length(body, '$.order.predecessors');
    PRAGMA user_version = 1;
"""
STATES = {
    "worker": {
        *("to be taken over", "waiting", "running", "asked", "failed", "dropped"),
        *("delivered", "review pending", "review approved", "review no verdict"),
        *("accepted", "accepted and waiting", "landing", "landed"),
        *("returned for rework", "returned for restack", "returned for block", "closed", "closed with a reason"),
    },
    "reviewer": {"waiting", "running", "passed", "failed", "dropped"},
    "landing": {"waiting", "running", "passed", "failed", "dropped"},
    "trial": {"running", "passed", "failed"},
    "director": {"running", "passed", "failed"},
}


@dataclasses.dataclass
class OldState:
    state: StateDir
    version: int
    tables: dict[str, list[dict]]  # as they were before anything opened them

    @property
    def jobs(self):
        return {row["id"]: json.loads(row["body"]) for row in self.tables["jobs"]}


@pytest.fixture(params=[1, 2], ids="format-{}".format)
def old(request, tmp_path):
    state = StateDir(tmp_path / "loop")
    state.create()
    with closing(sqlite3.connect(state.database)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.executescript((RECORDS / "state-format-2.sql").read_text() + BACK_TO_FORMAT_1 * (request.param == 1))
        db.row_factory = sqlite3.Row
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        tables = {name: [dict(row) for row in db.execute(f"SELECT * FROM {name}")] for name in names}
    return OldState(state, request.param, tables)


def contents(state):
    with closing(sqlite3.connect(state.database)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


def fields_of(value, stored):
    """The value in the shape of what was stored. Fields that were added since are left out."""
    if isinstance(stored, dict) and dataclasses.is_dataclass(value):
        return {name: fields_of(getattr(value, name), inner) for name, inner in stored.items()}
    return list(value) if isinstance(value, tuple) else value


def assert_jobs_are_whole(store, old):
    differences = [
        f"{stored['lane']} {stored['order']['title']!r}: {name} was {stored[name]!r}, and reads as {read!r}"
        for job_id, stored in old.jobs.items()
        for name in stored
        if (read := fields_of(getattr(store.queue.job(job_id), name), stored[name])) != stored[name]
    ]
    assert not differences, "\n".join(differences)


def state_of(job, landing):
    if job["phase"] != "finished":
        return "to be taken over" if job["phase"] == "inherit" else "waiting" if job["is_parked"] else "running"
    if (job["lane"], job["result"]) != ("worker", "passed"):
        return job["result"]
    if job["is_closed"]:
        return "closed with a reason" if job["reason"] else "closed"
    if job["sent_back"]:
        return f"returned for {job['returned_for']}"
    if landing:
        return "landed" if landing["result"] == "passed" else "landing"
    if job["accepted_by"]:
        return "accepted and waiting" if job["reason"] else "accepted"
    return f"review {job['review']}" if job["review"] else "delivered"


@pytest.mark.parametrize("old", [2], indirect=True)
def test_the_record_has_a_job_in_every_state(old):
    jobs, found = old.jobs, {lane: set() for lane in STATES}
    for job in jobs.values():
        found[job["lane"]].add(state_of(job, jobs.get(f"land:{job['id']}")))

    assert found == STATES
    assert all(old.tables[table] for table in ("runs", "spending", "outbox", "holds", "waits", "alerts"))


def test_every_job_reads_as_it_was_stored(old):
    for _ in ("upgrading", "upgraded"):
        with open_store(old.state) as store:
            assert_jobs_are_whole(store, old)
    assert contents(old.state)[0] == database.SCHEMA_VERSION


def test_an_old_job_can_be_saved_again(old):
    with open_store(old.state) as store, store.change():
        for job_id in old.jobs:
            store.queue.save(store.queue.job(job_id))
        assert_jobs_are_whole(store, old)


def test_the_queue_selects_the_same_jobs(old):
    def ids(jobs):
        return {job.id for job in jobs}

    def stored(test):
        return {row["id"] for row in old.tables["jobs"] if test({**json.loads(row["body"]), **row})}

    with open_store(old.state) as store:
        queue = store.queue
        assert queue.jobs(old.jobs).keys() == old.jobs.keys()
        assert ids(queue.active()) == stored(lambda job: job["is_active"])
        assert ids(queue.claimed()) == stored(lambda job: job["is_active"] and job["claim_version"] is not None)
        assert ids(queue.delivered()) == stored(lambda job: job["is_delivered"])
        assert ids(queue.delivered_on_branches()) == stored(lambda job: job["is_delivered"] and job["tree"])
        assert ids(queue.trials()) == stored(lambda job: job["lane"] == "trial")
        assert ids(queue.left_by_old_loop()) == stored(
            lambda job: job["result"] == "dropped" and not job["order"]["title"]
        )
        # The age decides when a worktree is cleaned up, so an upgrade must not renew it.
        moment = max(row["updated_at"] for row in old.tables["jobs"]) + 1
        assert set(queue.finished_with_tree(moment)) == stored(
            lambda job: not job["is_active"] and job["tree"] and job["tree"]["start"]
        )
        for row in old.tables["jobs"]:
            assert ":" in row["id"] or queue.job_named(row["identifier"].lower()).id == row["id"]


def test_runs_spending_letters_and_holds_are_kept(old):
    tables = old.tables
    with open_store(old.state) as store:
        assert [fields_of(store.ledger.run(row["id"]), row) for row in tables["runs"]] == tables["runs"]
        assert store.spending.since(0).tokens == sum(row["tokens"] for row in tables["spending"])
        assert store.spending.since(0).usd == pytest.approx(sum(row["usd"] for row in tables["spending"]))
        intents = [json.loads(row["body"]) for row in tables["outbox"]]
        letters = zip(store.outbox.letters(), intents, strict=True)
        assert [fields_of(letter.intent, intent) for letter, intent in letters] == intents
        holds = tables["holds"]
        assert [fields_of(store.holds.find(row["scope"], row["cause"]), row) for row in holds] == holds
        assert all(store.alerts.has(row["key"]) for row in tables["alerts"])


def test_an_upgrade_that_fails_changes_nothing(old, monkeypatch):
    before = contents(old.state)
    with monkeypatch.context() as patch:
        failing = f"{interrupted_upgrade.NEXT_FORMAT}; INSERT INTO no_such_table VALUES (1)"
        patch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, failing))
        patch.setattr(database, "SCHEMA_VERSION", database.SCHEMA_VERSION + 1)
        with pytest.raises(StateError, match=r"state\.db"), open_store(old.state):
            pass

    assert contents(old.state) == before
    assert before[0] == old.version
    with open_store(old.state) as store:
        assert_jobs_are_whole(store, old)


def test_an_upgrade_that_is_killed_at_any_point_changes_nothing(old):
    before = contents(old.state)
    command = [sys.executable, "-I", interrupted_upgrade.__file__, old.state.path]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    killed = [StateDir(Path(line)) for line in output.splitlines()]

    assert Path(f"{killed[-1].database}-wal").stat().st_size, "the last kill must leave half-written changes"
    assert contents(StateDir(old.state.path.with_name("whole")))[0] == database.SCHEMA_VERSION + 1
    assert [state.path.name for state in killed if contents(state) != before] == []
    for state in killed:
        with open_store(state) as store:
            assert_jobs_are_whole(store, old)
