"""One pass over the board: square our jobs with it, take a snapshot, and store what admission plans."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter

from loopstate.lifecycle.record import JobRecord, ProjectCheckout
from loopstate.lifecycle.waits import Wait
from loopstate.store import Store
from supervisor.agents.roles import Roles
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Status
from supervisor.loop.board_sync.cache import CardCache
from supervisor.loop.board_sync.ownership import has_forgotten_delivery, new_mark, why_not_ours
from supervisor.loop.host.agents import BUILT_IN_REVIEWER, installed_kinds, installed_shims, why_unusable
from supervisor.loop.host.locks import holding, is_taken
from supervisor.loop.host.projects import look_at_projects, trusts_commands
from supervisor.loop.jobs.job_type import JobType
from supervisor.loop.jobs.types import ALL_TYPES, type_of
from supervisor.loop.limits.current import Limits
from supervisor.loop.limits.resources import shortages
from supervisor.loop.scheduling import admission
from supervisor.loop.scheduling.queue_head import QueueHead
from supervisor.loop.scheduling.snapshot import Plan, Snapshot


@dataclass(frozen=True)
class PassResult:
    snapshot: Snapshot
    plan: Plan
    revocations: dict[str, str]
    is_complete: bool  # false if another pass must follow at once


@dataclass(frozen=True)
class BoardPass:
    config: Config
    store: Store
    board: BoardClient
    cache: CardCache
    roles: Roles
    types: Collection[JobType] = ALL_TYPES  # the only ones that may start
    waiting_alone: Collection[str] = field(default_factory=set)  # from the plan of the pass before
    fetched: Collection[str] = ()  # the projects that were fetched a moment ago
    fetch_faults: Mapping[str, Wait] = field(default_factory=dict)

    @property
    def _takes_cards(self) -> bool:
        return any(job_type.delivers for job_type in self.types)

    async def make(self) -> PassResult:
        """Store the jobs that can start, and the waits of the rest. The pool claims and runs the jobs."""
        jobs = self.store.jobs
        async with holding(self.config.state.tick_lock):  # which keeps out `meerkat tick`
            result = await self.look(self.config.state.loop_id())
            plan = result.plan
            waits = result.snapshot.last_waits if self._takes_cards else plan.waits
            if not (plan.starts or result.revocations or waits != plan.waits):
                return result
            with self.store.change(durable=bool(plan.starts or result.revocations)):
                for job_id, reason in result.revocations.items():
                    jobs.revoke(job_id, reason)
                # A job that a user has changed since we read it is not saved, and is left to the next pass.
                saved = [jobs.save(job) for job in plan.starts]
                jobs.change_waits(waits, plan.waits)
            return replace(result, is_complete=result.is_complete and all(saved))

    async def look(self, loop_id: str, *, is_thorough: bool = False) -> PassResult:
        """What a pass would do. It writes nothing. Unless it ``is_thorough``, it weighs only the head of the queue."""
        config, store, board, cache = self.config, self.store, self.board, self.cache
        # Our records first: a card that is delivered between the two reads would otherwise look new.
        active, unsent, revoked = store.jobs.active(), store.outbox.card_ids(), store.jobs.revoked()
        counts_reviews = config.loop.review_limit is not None
        await cache.refresh(board, with_reviews=counts_reviews)
        revocations = {key: why for key, why in (await self._lost_claims(active)).items() if key not in revoked}
        busy = unsent | {job.id for job in active}
        cards = [*cache.with_status(Status.TODO), *await self._abandoned(busy)] if self._takes_cards else []
        active = [job for job in active if type_of(job) in self.types]
        queue = sorted((card for card in cards if card.id not in busy), key=attrgetter("queue_order"))
        head = QueueHead.of(queue, len(queue) if is_thorough else config.loop.max_concurrency, self.waiting_alone)
        checkouts = await look_at_projects(config, board, {card.project for card in head.cards})
        folders = {name: each.folder for name, each in checkouts.items() if isinstance(each, ProjectCheckout)}
        folders |= {job.project: job.spec.checkout.folder for job in active if not job.is_running}
        predecessors = await cache.predecessors(board, head.cards)
        limits = Limits(config.loop, store, time.time())
        snapshot = Snapshot(
            now=limits.now,
            loop_id=loop_id,
            mark=new_mark(loop_id),
            settings=config.loop,
            worker=config.board.agent,
            trusts_commands=trusts_commands(config, board),
            installed_kinds=installed_kinds(config) if folders or is_thorough else (),
            cards=head.cards,
            predecessors=predecessors,
            checkouts=checkouts,
            active=active,
            revoked={*revoked, *revocations},
            unsent=unsent,
            find_job=store.jobs.get,
            last_waits=store.jobs.waits(),
            holds=[*limits.holds, *(shortages(config, folders) if folders else ())],
            spent_on=store.spending.on_card,
            spent_today=limits.spent_today,
            typical_run=store.spending.typical_run(),
            roles=self.roles,
            shims=installed_shims(config) if self.roles.all else {},
            named_kinds={kind: why_unusable(config, kind) for kind in {card.kind for card in head.cards} if kind},
            is_taken=partial(is_taken, config.state),
            is_fetched=lambda project: is_thorough or project in self.fetched,
            fetch_faults=self.fetch_faults,
            day_ends=limits.day[1],
            awaiting_review=len((unsent | self._in_review()) - {job.id for job in active}) if counts_reviews else 0,
        )
        plan = admission.plan(snapshot)
        plan.waits |= head.waits_behind(plan)
        return PassResult(snapshot, plan, revocations, head.covers_every_startable_card(plan))

    def _in_review(self) -> set[str]:
        return {card.id for card in self.cache.with_status(Status.IN_REVIEW) if card.type == "task"}

    async def _abandoned(self, busy: set[str]) -> list[Card]:
        """Cards that are in progress with nobody at work on them."""
        in_progress = self.cache.with_status(Status.IN_PROGRESS)
        cards = [card for card in in_progress if card.id not in busy and not card.holder_is_human]
        names = {self.config.board.agent, BUILT_IN_REVIEWER, *(role.agent for role in self.roles.all)}
        stale = await self.cache.stale_among(self.board, cards, names) if self.config.loop.recover_stale else []
        return [card for card in cards if card in stale or has_forgotten_delivery(card, self.store.jobs.get(card.id))]

    async def _lost_claims(self, active: Sequence[JobRecord]) -> dict[str, str]:
        """The jobs whose card is no longer ours, each with the reason."""
        return {
            job.id: reason
            for job in active
            if job.is_claimed and (reason := why_not_ours(await self.cache.card(self.board, job.id), job.spec.claim))
        }
