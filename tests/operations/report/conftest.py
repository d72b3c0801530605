"""Records as a night leaves them, written straight into a real store."""

import os
import time
from dataclasses import dataclass, replace

import anyio
import pytest

from loopstate.job import Job, Lane, Order, Phase, Result
from loopstate.ledger import Outcome, Run
from loopstate.store import Store, open_store
from supervisor.foundation.loader import Flags, load_config
from supervisor.foundation.vocabulary import PREFIX
from supervisor.operations.report.gathering import gather


@dataclass
class Night:
    store: Store

    def config(self, **settings):
        environ = {**os.environ, "TASKD_PORT": "0", "TASKD_NO_AUTOSTART": "1"}
        return load_config(Flags(), environ | {PREFIX + key: str(value) for key, value in settings.items()})

    def job(self, card, title="Do it", result=Result.PASSED, order=None, **fields):
        order = Order(card, "shop", "/nowhere", title=title, **(order or {}))
        self.store.queue.save(Job(card, Lane.WORKER, order, Phase.FINISHED, result=result, **fields))

    def run(self, card, start=None, end=None, *, lane=Lane.WORKER, **fields):
        """With a start and no end, it is still live."""
        if start is None:
            start, end = time.time() - 600, time.time() - 300
        run = Run(f"{card}-{start}", card, "shop", lane, Phase.WORK, "claude", "claude", start)
        self.store.ledger.open(run)
        self.store.ledger.update(replace(run, ended_at=end, outcome=Outcome.SUCCEEDED, **fields))

    def report(self, since=None, **settings):
        return anyio.run(gather, self.config(**settings), self.store, since)


@pytest.fixture
def night(meerkat):
    with open_store(meerkat.state) as store:
        yield Night(store)
