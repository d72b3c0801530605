"""Finding the cards that can join a landing, and merging them in its scratch worktree."""

from dataclasses import replace

from loopstate.lifecycle.record import BatchMember, JobRecord, JobSpec
from loopstate.lifecycle.states import Accepted, Delivery, Landing, Phase, Succeeded, Waiting
from loopstate.lifecycle.waits import WaitCode
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Status
from supervisor.loop.host.environment import named_variables
from supervisor.loop.jobs import inspecting, scratch
from supervisor.loop.jobs.batching import planning
from supervisor.loop.jobs.batching.planning import Candidate
from supervisor.loop.jobs.job_type import Tools
from supervisor.loop.jobs.landing_methods.merge import Merge
from supervisor.loop.jobs.landing_terms import current_spec
from supervisor.loop.limits.current import Limits, hold_wait
from supervisor.workspace.git import GitInterrupted
from supervisor.workspace.worktrees import worktree as worktrees
from supervisor.workspace.worktrees.worktree import Worktree


async def gather(tools: Tools, leader: JobRecord, method: Merge, worktree: Worktree) -> JobRecord:
    """The landing with its batch, or as it was if no card joins. Its own card is merged in ``worktree`` already.

    A card that cannot be merged here is left out, and so are its successors. Its own landing then says why.
    """
    assert leader.worktree
    target, head = str(leader.worktree.start), str(leader.worktree.head)
    batch = {leader.card_id: BatchMember(leader.spec, target, head)}
    on_target = tools.runtime.store.jobs.landings_on(target)
    is_alone = planning.is_one_by_one(on_target) or planning.names_its_card(leader.recipe)
    limit = 1 if is_alone else tools.config.loop.land_batch
    candidates = [Candidate(leader.card_id, str(leader.subject.tip))]
    candidates += await _candidates(tools, leader) if limit > 1 else []
    suspects = leader.work.suspects or planning.suspects_left(on_target, target)
    leader = leader.with_work(suspects=tuple(each.key for each in candidates if each.key in suspects))
    if len(candidates) == 1 or await method.is_obstructed(batch[leader.card_id]):
        return leader
    for candidate in planning.plan_batch(candidates, leader.work.suspects, limit)[1:]:
        try:
            spec = await current_spec(tools, candidate.card_id, is_batched=True)
            if not (spec and _fits(tools.config, spec, leader.spec, candidate) and candidate.after <= batch.keys()):
                continue
            member = await _merge(tools, replace(leader, spec=spec), method, worktree, head)
            if await method.is_obstructed(member):
                await worktrees.create_scratch(worktree, head)
            else:
                batch[candidate.card_id], head = member, member.head
        except (GitInterrupted, BoardUnavailable):
            raise
        except MeerkatError:
            await worktrees.create_scratch(worktree, head)
    if len(batch) == 1:
        return leader
    spec = replace(leader.spec, checkout=planning.shared_checkout([each.spec.checkout for each in batch.values()]))
    return replace(leader, spec=spec).with_worktree(head=head).with_work(batch=tuple(batch.values()))


async def _merge(tools: Tools, job: JobRecord, method: Merge, worktree: Worktree, onto: str) -> BatchMember:
    head = await method.check_out(job, worktree, onto, has_scratch=True)
    if not job.spec.landing.allows_secrets:
        await inspecting.refuse_own_secrets(tools.config, job, Delivery(onto, head))
    return BatchMember(job.spec, onto, head)


def _fits(config: Config, spec: JobSpec, leaders: JobSpec, candidate: Candidate) -> bool:
    """Whether it is still the work that was planned with, with the same set-up, variables and target."""

    def terms(each: JobSpec) -> object:
        checkout, variables = each.checkout, named_variables(config, each.agent.kind)
        place = checkout.folder, checkout.repository, each.landing.merge_ref, each.landing.method
        return place, replace(checkout.recipe, verify=()), variables

    is_same = spec.subjects[0].tip == candidate.tip and terms(spec) == terms(leaders)
    return is_same and not planning.names_its_card(spec.checkout.recipe)


async def _candidates(tools: Tools, leader: JobRecord) -> list[Candidate]:
    """The project's other cards that wait only for their turn, or for their predecessors, in order of acceptance."""
    store, candidates = tools.runtime.store, []
    holds = Limits(tools.config.loop, store, tools.now).holds
    is_paused = hold_wait(holds, leader.project, None, False, tools.now) is not None
    for job in store.jobs.accepted():
        if job.project != leader.project or job.id == leader.card_id or (is_paused and not job.accepted_by):
            continue
        landing, tip = store.jobs.landing_of(job), job.accepted and job.accepted.tip
        if landing and landing.id == leader.id:  # it is still stored with the batch of its last try
            landing = store.jobs.get(job.landing_id) if job.landing_id else None
        if tip and isinstance(job.state, Landing) and landing and _awaits_turn(landing, job):
            await scratch.remove_scratch(landing)  # of an earlier try
            candidates.append(Candidate(job.id, tip))
        elif tip and not landing and (after := await _lands_after(tools, job)) is not None:
            candidates.append(Candidate(job.id, tip, after))
    return candidates


def _awaits_turn(landing: JobRecord, job: JobRecord) -> bool:
    is_fresh = isinstance(landing.state, Waiting) and landing.step == Phase.PREPARE and not landing.wait
    return is_fresh and landing.card_id == job.id and not landing.work.batch


async def _lands_after(tools: Tools, job: JobRecord) -> frozenset[str] | None:
    """The card's predecessors that have yet to land. None if it waits for anything else, or builds on outdated work."""
    if not (isinstance(job.state, Accepted) and job.wait and job.wait.code == WaitCode.LANDS_AFTER):
        return None
    jobs, unlanded = tools.runtime.store.jobs, set()
    for card in await tools.connection.board.predecessor_cards(job.id):
        before = jobs.get(card.id)
        tip = before and before.checked_commit(card.round, job.spec.checkout.repository)
        if tip and tip not in job.spec.predecessors:
            return None
        landing = jobs.landing_of(before) if before and before.is_accepted else None
        has_landed = before and (before.has_landed or (landing and isinstance(landing.state, Succeeded)))
        is_closed = card.status == Status.DONE and not (before and before.is_delivered)
        if not (is_closed or (has_landed and tip)):
            unlanded.add(card.id)
    return frozenset(unlanded)
