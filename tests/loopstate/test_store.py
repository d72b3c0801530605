import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Barrier

import pytest

from loopstate.database import MIGRATIONS, SCHEMA_VERSION
from loopstate.errors import StateError
from loopstate.job import Job, Lane, Order, Phase, Recipe, Result, Tree
from loopstate.ledger import Outcome, Run
from loopstate.outbox import Errand, Intent
from loopstate.paths import StateDir
from loopstate.queue import Wait
from loopstate.store import open_store

JOB = Job("c", Lane.WORKER, Order("A-1", "shop", "/shop", recipe=Recipe(verify=("make",)), title="猫 '"), Phase.WORK)
RUN = Run("r", "c", "shop", Lane.WORKER, Phase.WORK, "claude", "claude -p", started_at=1)


@pytest.fixture
def store(state):
    with open_store(state) as store:
        yield store


def test_a_new_database_is_private_and_has_a_version(state, store):
    assert store.db.execute("PRAGMA user_version").fetchone()[0] == SCHEMA_VERSION
    assert state.database.stat().st_mode & 0o777 == 0o600


def test_commands_that_race_to_make_the_database_all_get_it(tmp_path):
    together = Barrier(4)

    def open_(number):
        together.wait()
        with open_store(StateDir(tmp_path / str(number // 4))) as store:
            with store.change(durable=False):
                store.queue.save(replace(JOB, id=str(number)))
            return store.db.execute("PRAGMA journal_mode").fetchone()[0]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(open_, range(160))) == {"wal"}


def test_a_database_of_the_first_format_keeps_its_jobs_and_takes_new_waits(state):
    with closing(sqlite3.connect(state.database)) as db:
        db.executescript(f"""
            {MIGRATIONS[0]}
            INSERT INTO waits VALUES ('old', 'No slot.', 1);
            PRAGMA user_version = 1;
        """)
        db.execute("INSERT INTO jobs VALUES ('c', 'A-1', 1, 0, NULL, 1, ?)", (JOB.to_json(),))
        db.commit()
    waits = {"new": Wait("Elsewhere.", ends_with_retry=True)}

    with open_store(state) as store, store.change():
        store.queue.change_waits(store.queue.waits(), waits)
        assert (store.queue.active(), store.queue.waits()) == ([JOB], waits)


def test_looking_makes_no_state_directory(tmp_path):
    with open_store(StateDir(tmp_path / "none"), create=False) as store:
        assert store.queue.active() == []
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize("said", ["Upgrade", "damaged"])
def test_a_database_that_we_cannot_read_is_left_as_it_is(state, said):
    with closing(sqlite3.connect(state.database)) as db:
        db.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    if said == "damaged":
        state.database.write_bytes(b"junk" * 500)
    before = state.database.read_bytes()
    with pytest.raises(StateError, match=rf"state\.db .*{said}"), open_store(state):
        pass
    assert state.database.read_bytes() == before


def test_a_second_open_run_is_refused_and_the_file_is_not_blamed(state, store):
    store.ledger.open(RUN)
    with pytest.raises(StateError, match="is sound"), open_store(state) as other:
        other.ledger.open(replace(RUN, id="second"))
    assert store.ledger.open_runs() == [RUN]


def test_a_late_write_changes_nothing(store):
    ended = replace(RUN, ended_at=2, outcome=Outcome.SUCCEEDED, exit_code=0, cost_usd=0.5)
    store.ledger.open(RUN)
    store.ledger.update(ended)
    store.ledger.update(replace(ended, outcome=Outcome.LOST))
    store.ledger.discard(RUN)
    store.ledger.open(following := replace(RUN, id="next"))
    assert (store.ledger.runs_of("c"), store.ledger.open_run("c")) == ([ended, following], following)


def test_a_job_reads_back_as_it_was_saved(store):
    for job in (JOB, replace(JOB, phase=Phase.FINISHED, result=Result.FAILED, tree=Tree("t", copied=(".env",)))):
        store.queue.save(job)
        assert store.queue.job("c") == store.queue.job_named("a-1") == job
        assert store.queue.active() == [job] * job.is_active


def test_a_revocation_lasts_until_its_job_ends_and_no_longer(store):
    store.queue.save(JOB)
    store.queue.revoke("c", "first")
    store.queue.revoke("c", "second")
    store.queue.save(JOB)
    assert store.queue.revoked() == {"c": "first"}
    store.queue.save(replace(JOB, phase=Phase.FINISHED))
    store.queue.save(JOB)
    assert store.queue.revoked() == {}


def test_a_change_is_stored_whole_or_not_at_all(store):
    def change():
        with store.change():
            store.queue.save(JOB)
            store.ledger.open(RUN)
            store.ledger.open(RUN)

    with pytest.raises(sqlite3.IntegrityError):
        change()
    assert (store.queue.active(), store.ledger.open_runs()) == ([], [])


def test_the_outbox_keeps_its_order_and_its_refusals(state, store):
    intents = [Intent(errand, "c", "mark", 1, "pi", "W", {"refs": ["x"]}) for errand in Errand]
    for intent in intents:
        store.outbox.add(intent)
    store.outbox.remove(store.outbox.letters()[0])
    store.outbox.refuse(store.outbox.letters()[0], "No.")
    with open_store(state) as later:
        assert [letter.intent for letter in later.outbox.letters()] == intents[1:]
        assert later.outbox.letters()[0].refusal == "No."


def test_waits_follow_each_change(store):
    before, after = {"a": Wait("x"), "b": Wait("x")}, {"b": Wait("y", is_passing=True)}
    store.queue.change_waits({}, before)
    store.queue.change_waits(before, after)
    assert store.queue.waits() == after
