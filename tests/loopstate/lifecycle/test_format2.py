"""The released ``Job`` and ``Queue`` as a view. tests/compatibility has the databases that the release wrote."""

import os
import sqlite3
import subprocess
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopstate.database import MIGRATIONS
from loopstate.errors import StateError
from loopstate.files import write_json
from loopstate.job import Job, Lane, Order, Phase, Result, Tree
from loopstate.lifecycle.format2 import as_old_job, upgrade
from loopstate.lifecycle.record import CardWarning
from loopstate.lifecycle.states import Accepted, Delivered, Landing
from loopstate.store import open_store
from tests.support.jobs import DELIVERY, WORKTREE, job_in

ORDER = Order("A-1", "shop", "/shop", mark="loop:nonce")
DELIVERED = Job("A-1", Lane.WORKER, ORDER, Phase.FINISHED, result=Result.PASSED, tree=Tree("A-1", "base", "tip"))
words = st.none() | st.sampled_from(["", "one", "two\nlines"])


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(
    st.builds(
        Job,
        order=st.builds(Order, subject=words, work_tip=words, opens_pull_request=st.booleans()),
        tree=st.none() | st.builds(Tree, head=words),
        not_before=st.sampled_from([0, 5.5]),
        notes=st.lists(st.sampled_from(["a", "b"]), unique=True).map(tuple),
        summary=st.sampled_from(["", "Done."]),
        **dict.fromkeys(("reason", "question", "accepted_by", "sent_back"), words),
        **dict.fromkeys(("result", "review", "returned_for", "is_parked", "is_closed", "is_recheck"), ...),
    )
)
def test_any_old_job_reads_back_as_it_was(job):
    assert as_old_job(upgrade(job)) == job


def test_an_old_program_can_accept_a_card_and_loses_nothing_that_it_cannot_see(state):
    warning = CardWarning("unchanged_rework", "Nothing has changed.", holds=True)
    with open_store(state) as store:
        store.jobs.save(job_in(Delivered(delivery=DELIVERY), worktree=WORKTREE).with_warnings(warning))

        store.queue.amend(store.queue.job("A-1"), accepted_by="owner")

        job = store.jobs.get("A-1")
        assert (job.state, job.work.warnings) == (Accepted(delivery=DELIVERY, by="owner"), (warning,))


def test_a_landing_that_an_old_program_saves_becomes_its_cards(state):
    with open_store(state) as store:
        store.queue.save(DELIVERED)
        store.queue.save(Job("land:A-1", Lane.LANDING, DELIVERED.about("tip"), Phase.PREPARE, is_parked=True))

        assert store.jobs.get("A-1").state == Landing(delivery=DELIVERY, landing_id="land:A-1", by=None)


def write_format_2(state, *bodies):
    with closing(sqlite3.connect(state.database)) as db:
        db.executescript(f"{MIGRATIONS[0]}; {MIGRATIONS[1]}; PRAGMA user_version = 2")
        db.executemany(
            "INSERT INTO jobs VALUES (?, 'A-1', 0, 1, NULL, 1, ?)", [(str(n), body) for n, body in enumerate(bodies)]
        )
        db.commit()


def dump(state):
    with closing(sqlite3.connect(state.database)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def test_a_job_that_cannot_be_converted_is_named_and_leaves_the_database_as_it_was(state):
    write_format_2(state, DELIVERED.to_json(), '{"id": "1"}')
    before = dump(state)

    with pytest.raises(StateError, match=r"job 1 .* left as it is"), open_store(state):
        pass

    assert dump(state) == before


def test_the_database_is_not_converted_under_an_older_supervisor(state):
    write_format_2(state, DELIVERED.to_json())
    before = dump(state)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PATH": os.defpath}) as older:
        write_json(state.session_lock, {"pid": older.pid})
        with pytest.raises(StateError, match=f"earlier Meerkat \\(pid {older.pid}\\).*meerkat stop"), open_store(state):
            pass
        assert dump(state) == before

    with open_store(state) as store:
        assert len(store.jobs.delivered()) == 1
