"""Job records in any state, for the tests of pure decisions."""

from dataclasses import replace

from loopstate.lifecycle.record import Agent, CardText, Claim, JobRecord, JobSpec, ProjectCheckout, WorktreeState
from loopstate.lifecycle.states import Delivery, Lane
from supervisor.foundation.layers import Layer
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.vocabulary import PREFIX

MARK = "loop:nonce"
SHOP = ProjectCheckout("shop", "/shop", "/shop", "base")
DELIVERY = Delivery("base", "tip")
WORKTREE = WorktreeState("A-1", "base", "tip")


def job_in(state, name="A-1", *, lane=Lane.WORKER, checkout=SHOP, kind="claude", script=None, round=1, **fields):
    spec = JobSpec(CardText(name, script=script), checkout, Claim("Worker", MARK, round), Agent(kind))
    return JobRecord(name, lane, spec, state, **fields)


def with_spec(job, **fields):
    return replace(job, spec=replace(job.spec, **fields))


def loop_settings(**values):
    return LoopSettings.from_layers([Layer.of_values("test", {PREFIX + key: value for key, value in values.items()})])
