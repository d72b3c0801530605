"""Carries out what ``decide`` names for each delivered card. Every action is safe to repeat."""

import sqlite3
from collections.abc import Callable
from contextlib import nullcontext, suppress

import anyio

from loopstate.alerts import Alert
from loopstate.forge_outbox import ForgeErrand, ForgeIntent
from loopstate.lifecycle.record import Consent, JobRecord, landing_id
from loopstate.lifecycle.states import Closed, Return, ReviewState
from loopstate.lifecycle.transitions import (
    CardEnded,
    CleanedUp,
    Deferred,
    Event,
    LandingQueued,
    MergedUnasked,
    ReviewEnded,
    RoundRenewed,
    WaitEnded,
    WorkProposed,
    WorkReturned,
    WorkReverted,
    advance,
    allows,
)
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.pull_requests import Cause, PullRequest, PullState
from supervisor.foundation.card import META_WHY, Card
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.transport.actor import AUTOMATION
from supervisor.foundation.transport.errors import BoardError
from supervisor.foundation.vocabulary import Status
from supervisor.loop.acceptance import board_actions, decide, on_forge, plans, rivals
from supervisor.loop.acceptance.agenda import Agenda
from supervisor.loop.acceptance.comparisons import Comparisons
from supervisor.loop.acceptance.decide import Action
from supervisor.loop.acceptance.merged_work import MergedWork
from supervisor.loop.acceptance.observe import Observer
from supervisor.loop.acceptance.observed import Observed
from supervisor.loop.alerts.raising import raise_alert, target_moved_alert
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.host.agents import RoleCache, reviewer_name
from supervisor.loop.host.branches import follow_repository, repair_worktree
from supervisor.loop.host.locks import is_taken
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_target, project_of, target_name, trusts_commands
from supervisor.loop.jobs.landing_terms import landing_spec
from supervisor.loop.jobs.retries import fault_wait
from supervisor.loop.jobs.target_watch import merged_unasked
from supervisor.loop.jobs.types import landing
from supervisor.loop.jobs.worktree import git_variables
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime, Topic, run_forever
from supervisor.workspace import kept
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.merging.landing import retire

MAX_ACTIONS = 30  # for one card in one go; a real card needs about ten


class Acceptance:
    def __init__(
        self,
        runtime: Runtime,
        connection: BoardConnection,
        roles: RoleCache,
        worktree_lock: anyio.Lock,
        *,
        only_lands: bool,
    ) -> None:
        self._runtime, self._connection, self._roles, self._worktree_lock = runtime, connection, roles, worktree_lock
        self._store, self._comparisons = runtime.store, Comparisons(runtime)
        self._observer, self._merged_work = Observer(runtime, self._comparisons), MergedWork(runtime)
        self._agenda = Agenda(runtime, self._comparisons, only_lands=only_lands)
        self._to_land: list[tuple[JobRecord, Card]] = []

    async def run(self) -> None:
        await run_forever("delivered cards cannot go on", self.run_once, self._agenda.rest)

    async def run_once(self) -> None:
        """Take each delivered card that has news as far as it can go. One card's error holds back no other."""
        errors: list[Exception] = []
        with self._runtime.activity.busy():
            if not self._connection.client:
                return
            is_sweep = self._agenda.wants_sweep
            for group in await self._agenda.take():
                for card_id in group:
                    try:
                        await self._advance(card_id)
                    except Exception as error:
                        self._agenda.news.notify(card_id)
                        errors.append(error)
                        self._note_fault(card_id, error)
                try:
                    self._queue_landings()
                except Exception as error:
                    errors.append(error)
            if is_sweep:
                with suppress(MeerkatError):  # tried again after the next interval
                    await self._merged_work.run_once()
        if errors:
            raise errors[0]

    def _note_fault(self, card_id: str, error: Exception) -> None:
        """Have the card say so if the error is none that passes by itself, such as an outage."""
        job, wait = self._store.jobs.get(card_id), fault_wait(error)
        if job and job.is_delivered and job.wait != wait and not isinstance(error, MeerkatError | sqlite3.Error):
            self._record(job, Deferred(wait))

    async def _advance(self, card_id: str) -> None:
        for _ in range(MAX_ACTIONS):
            job = self._store.jobs.get(card_id)
            self._agenda.forget(card_id)
            if job is None or not job.is_delivered or self._store.outbox.has(card_id):
                return
            try:
                if not await self._act_once(job):
                    return
            except BoardError as error:
                if error.code != "VERSION_CONFLICT":
                    self._agenda.refused.add(card_id)
                    if (wait := Wait.of(WaitCode.BOARD_REFUSED, error.render())) != job.wait:
                        self._record(job, Deferred(wait))
                    return

    async def _act_once(self, job: JobRecord) -> bool:
        """Observe, decide and act. Return whether there may be more to do now."""
        if (moved := await follow_repository(self._runtime.config, job)) != job:
            await repair_worktree(moved)
            with self._store.change():
                self._store.jobs.save(moved)
            return True
        seen = await self._observer.observe(self._connection.board, job)
        self._agenda.note(seen)
        if self._store.jobs.get(job.id) != job:  # while we looked, a user accepted or rejected it
            return True
        if (action := decide.next_action(seen, self._runtime.config.loop)) is None:
            return False
        try:
            await self._apply(seen, action)
        finally:
            if not isinstance(action, Event | decide.Rework):
                self._connection.reread(job.id)
                self._runtime.changes.publish(Topic.PASS_WANTED)
        return not isinstance(action, decide.QueueLanding | decide.StopLanding)  # the landing's end is the next news

    async def _apply(self, seen: Observed, action: Action) -> None:
        config, board, job, card = self._runtime.config, self._connection.board, seen.job, seen.card
        match action:
            case RoundRenewed() if card:
                self._record(job.in_round(card.round, card.criteria), action)
            case on_forge.Publish() | on_forge.MergeOnForge() | on_forge.SendFeedback() | WorkProposed():
                self._apply_on_forge(seen, action)
            case on_forge.BringUpToDate(why, onto, is_counted):
                consent = Consent(job.accepted_by, job.accepted) if job.accepted_by and job.accepted else None
                job = job.with_work(consent=consent).with_tries(rejections=job.tries.rejections + is_counted)
                self._record(job, WorkReturned(why, Return.RESTACK, onto))
            case Event():
                self._record(job, action)
            case decide.Rework(why):
                self._record(job.with_tries(rejections=job.tries.rejections + 1), WorkReturned(why, Return.REWORK))
            case decide.DoubtMerge(target) if job.delivery:
                warning = merged_unasked(target_name(config, job), target)
                with self._store.change():
                    if self._store.jobs.save(advance(job.with_warnings(warning), MergedUnasked(job.delivery))):
                        raise_alert(self._runtime, target_moved_alert(job, warning))
            case decide.ReportAgain() if card:
                await board_actions.report_again(board, job, card)
            case decide.Move(moved, to):
                await (board.cancel(moved) if to == Status.CANCELED else board.move(moved, to))
                self._connection.reread(moved.id)
            case decide.AskForReview() if card:
                review = await board_actions.create_review(board, card, reviewer_name(self._roles.current()))
                self._connection.reread(review.id)
            case decide.SendBack(why, purpose) if card:
                await board_actions.send_back(board, card, why, purpose, AUTOMATION)
            case decide.QueueLanding() if card:
                self._to_land.append((job, card))
            case decide.StopLanding(stopped):
                with self._store.change():
                    self._store.jobs.revoke(stopped, landing.NO_LONGER_WANTED)
            case decide.FileApproval() if card:
                await board_actions.file_approval(config, board, job, card)
            case decide.LeaveUnreviewed() if card:
                await board.update(card.id, {"acceptance_mode": "off", "reason": "It found nothing to change."})
            case decide.MakeWay() if card:
                await rivals.make_way(board, card)
            case decide.MarkDone() if card:
                await board.move(card, Status.DONE, board_actions.accepting_human(config, job, card) or AUTOMATION)
            case decide.CleanUp():
                await self._remove_worktree(job)
                if job.work.plan and job.has_landed:
                    job = job.with_work(queued=await plans.queue_plan(board, job, config.board.agent))
                if self._record(job, CleanedUp(), lambda: self._note_revert(seen)):
                    log.info("done", card=job.identifier, status=Status.DONE)

    def _note_revert(self, seen: Observed) -> None:
        card = seen.card
        if (
            card
            and seen.job.has_landed
            and (undone := self._store.jobs.get(card.reverts or ""))
            and allows(undone, WorkReverted)
        ):
            why = f", for this reason: {why}" if (why := card.meta.get(META_WHY)) else "."
            self._store.jobs.save(advance(undone, WorkReverted(f"It was reverted by {card.identifier}{why}")))

    def _apply_on_forge(self, seen: Observed, action: on_forge.Action | WorkProposed) -> None:
        job, store = seen.job, self._store
        project = project_of(self._runtime.config, job)
        pull = seen.pull or PullRequest(job.id, project.name if project else job.project)
        match action:
            case WorkProposed():  # a new acceptance asks the forge again at once
                self._record(job, action, lambda: store.pull_requests.update(pull, refusal=None))
            case on_forge.SendFeedback(feedback, purpose):
                handled = {
                    "handled": (*pull.handled, *(each.key for each in feedback)),
                    "feedback": (),
                    "owes_reply": pull.owes_reply or any(each.cause == Cause.PERSON for each in feedback),
                }
                job = job.with_tries(rejections=job.tries.rejections + (purpose == Return.REWORK))
                self._record(
                    job, WorkReturned(action.why, purpose), lambda: store.pull_requests.update(pull, **handled)
                )
            case on_forge.Publish() | on_forge.MergeOnForge() if job.accepted:
                content = {"tip": job.accepted.tip, "over": pull.head, **vars(action)}
                errand = ForgeErrand.PUBLISH if isinstance(action, on_forge.Publish) else ForgeErrand.MERGE
                with store.change():
                    store.pull_requests.update(pull, is_followed=True, state=pull.state if pull.is_open else None)
                    store.forge_outbox.add(ForgeIntent(errand, pull.project, job.id, content))

    def _record(self, job: JobRecord, event: Event, also: Callable[[], object] = lambda: None) -> bool:
        """Store the job's next state. Return False if a user changed the job first; the caller then looks again."""
        with self._store.change():
            if not (saved := self._store.jobs.save(advance(job, event))):
                return False
            also()
            if news := _news_for_user(event):
                key = f"workflow:{job.id}:{job.spec.claim.mark}:{type(event).__name__}"
                raise_alert(self._runtime, Alert(key, "blocked", f"{job.identifier}: {news}", job.identifier))
            if isinstance(saved.state, Closed):
                self._comparisons.forget(job.id)
                self._clear_waits_behind(job)
        if isinstance(event, WorkReturned):
            log.info("sent back", card=job.identifier, cause=event.why.partition("\n")[0].rstrip(":"))
        return True

    def _clear_waits_behind(self, closed: JobRecord) -> None:
        """Clear "lands after X" from the cards that waited for X. Otherwise `accept` would report it, and stop."""
        for card_id in self._agenda.waiting_behind(closed.id):
            if (job := self._store.jobs.get(card_id)) and job.is_delivered and job.wait:
                self._store.jobs.save(advance(job, WaitEnded()))
            self._agenda.news.notify(card_id)

    def _queue_landings(self) -> None:
        """All in one change, so that the first to start finds the others for its batch."""
        unqueued, self._to_land = self._to_land, []
        try:
            with self._store.change() if unqueued else nullcontext():
                changed = [(job, card) for job, card in unqueued if not self._queue_landing(job, card)]
            unqueued = changed
        finally:
            for job, _ in unqueued:
                self._agenda.news.notify(job.id)

    def _queue_landing(self, job: JobRecord, card: Card) -> bool:
        """Return False if a user has changed the job since it was observed."""
        jobs, own_id = self._store.jobs, landing_id(job.id)
        config, project = self._runtime.config, None
        with suppress(ConfigError):  # the landing reads the project again, and says what is wrong with it
            project = project_of(config, job)
        spec = landing_spec(project, job, card, trusts_card=trusts_commands(config, self._connection.board))
        if (previous := jobs.get(own_id)) and previous.is_active:  # an earlier round's, which must end first
            jobs.revoke(own_id, landing.NO_LONGER_WANTED)
        elif jobs.save(advance(job, LandingQueued(own_id))):
            jobs.forget(own_id)  # landings start in the order of their rows, and an earlier round's is too early
            jobs.save(landing.new_job(own_id, spec, previous))
        else:
            return False
        return True

    async def _remove_worktree(self, job: JobRecord) -> None:
        config, worktree = self._runtime.config, worktree_of(job)
        if worktree and worktree.root.is_dir() and not (job.has_only_ignored_work or is_taken(config.state, job.id)):
            async with self._worktree_lock:
                with suppress(ConfigError, WorkspaceError):  # the hourly clean-up tries again
                    if job.accepted and job.accepted.tip:
                        await kept.keep(worktree.root, job.identifier, job.accepted.tip)
                    target = await merge_target(config, job, worktree.root)
                    if (pull := self._store.pull_requests.get(job.id)) and pull.state == PullState.MERGED:
                        target = pull.head or target  # after a squash, the merge branch has other commits
                    await retire(
                        worktree, target, env=await git_variables(config, job) if worktree.path.is_dir() else {}
                    )


def _news_for_user(event: Event) -> str | None:
    match event:
        case ReviewEnded(ReviewState.NO_VERDICT):
            return "Its review gave no verdict. Accept or reject it yourself."
        case WorkReturned(why, Return.BLOCK):
            return f"It is blocked. {why}"
        case CardEnded(reason):
            return reason
    return None
