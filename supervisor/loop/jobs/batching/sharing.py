"""Giving each card of a batch that has landed a landing of its own, as if it had landed alone."""

from dataclasses import replace

from loopstate.lifecycle.record import JobRecord, Work, landing_id
from loopstate.lifecycle.states import Accepted, Phase, Succeeded
from loopstate.lifecycle.table import JobTable
from loopstate.lifecycle.transitions import LandedInBatch, LandingQueued, Queued, advance
from supervisor.loop.jobs.landing_terms import scratch_name


def share_result(jobs: JobTable, leader: JobRecord) -> None:
    """Call it inside the change that stores the leader's success."""
    assert isinstance(leader.state, Succeeded)
    assert leader.worktree
    suspects = tuple(key for key in leader.work.suspects if key not in leader.batch_keys)
    for member in leader.work.batch:
        own_id, spec = landing_id(member.card_id), member.spec
        landing, job = jobs.get(own_id), jobs.get(member.card_id)
        if own_id != leader.id:
            if not (landing and landing.is_active):  # a successor, which waited with no landing
                landing = jobs.save(
                    advance(JobRecord.replacing(landing, own_id, leader.lane, spec), Queued(Phase.LAND))
                )
            assert landing
            landing = advance(landing, LandedInBatch(leader.state.note))
        assert landing
        worktree = replace(leader.worktree, name=scratch_name(spec), start=member.start, head=member.head)
        work = Work(checks_passed=len(spec.checkout.recipe.verify), warnings=leader.work.warnings, suspects=suspects)
        jobs.save(replace(landing, spec=spec, worktree=worktree, work=work))
        if job and isinstance(job.state, Accepted):
            jobs.save(advance(job, LandingQueued(own_id)))
