"""What ``status``, ``show`` and ``diff`` see: the board's cards joined with our own records."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from loopstate.job import Job
from loopstate.ledger import Outcome, Run
from loopstate.lifecycle.format2 import as_old_job, record_of
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Delivery, Lane, Phase, Return, Waiting
from loopstate.lifecycle.waits import WaitCode
from loopstate.pull_requests import Ci, PullRequest, PullState
from loopstate.store import Store
from loopstate.timestamps import to_iso
from supervisor.foundation import attachments
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.installation import start_command
from supervisor.foundation.projects import Project
from supervisor.foundation.secrecy import redact
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import Json, Status
from supervisor.keeper import client
from supervisor.loop import control
from supervisor.loop.acceptance.board_actions import returned_key
from supervisor.loop.acceptance.merged_work import as_it_stands
from supervisor.loop.acceptance.observe import reviews_of
from supervisor.loop.acceptance.observed import Review
from supervisor.loop.acceptance.rivals import rivals_of
from supervisor.loop.board_sync.messages import BLOCKED_KEY
from supervisor.loop.board_sync.verdicts import Verdict, findings_of
from supervisor.loop.host.branches import shown_range
from supervisor.loop.host.paths import branch_of, working_directory, worktree_of
from supervisor.loop.host.projects import needs_pull_request, project_of
from supervisor.loop.host.secrets import secrets_to_hide
from supervisor.loop.jobs.questions import is_note, written_question
from supervisor.loop.jobs.types import type_of
from supervisor.loop.limits.budget import card_budget_wait
from supervisor.loop.scheduling.queue_head import rest_of
from supervisor.operations import branches, coverage, spend
from supervisor.operations.card_evidence import delivered_work, rest_of_conclusion, warning_as_json, warnings_of
from supervisor.operations.card_state import CardFacts, CardState, card_state, wants_agent
from supervisor.operations.connection import connect, find_card
from supervisor.operations.landings import describe_landing, describe_merge
from supervisor.operations.noting import is_read
from supervisor.workspace import repository

_CI_IN_WORDS = {Ci.NONE: "no CI", Ci.PENDING: "CI running", Ci.PASSED: "CI passed", Ci.FAILED: "CI failed"}


@dataclass
class Viewer:
    config: Config
    store: Store
    reviews: Sequence[Card] = ()
    has_supervisor: bool = field(init=False)

    def __post_init__(self) -> None:
        self.has_supervisor = control.is_running(self.config.state)
        self.start_command = start_command(self.config.root)
        self.tips: dict[str, str] = {}  # where the cards' branches stand, once ``read_branches`` has run
        self._waits = self.store.jobs.waits()
        # A review is shown as a part of the card that it reviews.
        self._waits |= {str(each.review_of): self._waits[each.id] for each in self.reviews if each.id in self._waits}
        self._letters = self.store.outbox.letters()
        self._projects: dict[str, Project | None] = {}
        self._runs = {run.job_id: run for run in self.store.ledger.open_runs()}

    async def read_branches(self, jobs: Iterable[JobRecord]) -> None:
        """Without this, every branch is taken to be where it was delivered."""
        self.tips = await branches.branch_tips(self.config, jobs)

    def checks(self, job: JobRecord) -> Json | None:
        return coverage.checks_of(job, self.store.jobs.landing_of(job), self.tips.get(job.id))

    def _project_of(self, job: JobRecord) -> Project | None:
        if job.project not in self._projects:
            self._projects[job.project] = None
            with suppress(MeerkatError):
                self._projects[job.project] = project_of(self.config, job)
        return self._projects[job.project]

    def has_moved(self, job: JobRecord | None) -> bool:
        return job is not None and coverage.has_moved(job, self.tips.get(job.id))

    def state(self, card: Card, job: JobRecord | None, *, has_begun: bool = False) -> CardState:
        run, settings = self._runs.get(card.id), self.config.loop
        has_run = run is not None and client.is_alive(self.config.state.run_folder(run.id))
        landing = self.store.jobs.landing_of(job) if job and job.is_delivered else None
        wait = self._waits.get(landing.id if landing and isinstance(landing.state, Waiting) else card.id)
        project = self._project_of(job) if job and job.is_delivered else None
        facts = CardFacts(
            card,
            job,
            landing,
            queue_wait=wait or (self._waits.get(rest_of(card.project)) if card.status == Status.TODO else None),
            budget_wait=card_budget_wait(settings, self.store.spending.on_card(card.id))
            if wants_agent(card, job)
            else None,
            letters=[letter for letter in self._letters if letter.intent.card_id == card.id],
            has_run=has_run,
            question=written_question(job) if job and has_run else None,
            has_begun=has_begun,
            has_supervisor=self.has_supervisor,
            workflow=settings.workflow,
            hold_on_warnings=settings.hold_on_warnings,
            is_pushed_to_land=bool(project and project.follows_remote),
            lands_by_pull_request=bool(job and needs_pull_request(project, job)),
            now=time.time(),
            branch_tip=self.tips.get(card.id),
            start_command=self.start_command,
        )
        return card_state(facts)

    def summaries(self, cards: Sequence[Card]) -> list[Json]:
        jobs = self.store.jobs.get_many([card.id for card in cards])
        return [self.describe(card, jobs.get(card.id)) for card in cards]

    def summary(self, card: Card, job: Job | None) -> Json:
        """``describe`` for a ``loopstate.job.Job``."""
        return self.describe(card, record_of(job))

    def describe(self, card: Card, job: JobRecord | None) -> Json:
        state, delivered = self.state(card, job), job if job and job.is_delivered else None
        checks, has_moved = job and self.checks(job), self.has_moved(job)
        of_branch = coverage.branch_warning(job, self.tips.get(job.id)) if job else None
        warnings = warnings_of(job, job and self.store.jobs.landing_of(job), of_branch)
        return {
            "identifier": card.identifier,
            "title": self.config.redact(card.title),
            "status": card.status,
            "project": card.project,
            "priority": card.priority,
            "branch": job and branch_of(job),
            "is_research": bool(card.research),
            "rival": ":".join(filter(None, [card.kind, card.model])) if card.rivals else None,
            "pull_request": job and _pull_request(self.store.pull_requests.get(job.id)),
            "phase": job.step if job and type_of(job).holds_slot(job) else None,
            "checked": checks["outcome"] == "passed" if checks else None,
            "review": delivered.review if delivered and not has_moved else None,
            "has_moved": has_moved,
            "can_accept": state.can_accept,
            "accepted": bool(delivered and delivered.accepted_by),
            "stage": state.stage,
            "waiting": state.sentence,
            "wait": state.wait_as_json(),
            "asks": state.wait is not None and state.wait.code == WaitCode.QUESTION,
            "ends_with_retry": state.ends_with_retry,
            "is_stuck": state.is_stuck,
            "needs_user": state.needs_user,
            "warnings": [
                {**warning_as_json(self.config, each), "repeats_waiting": each == state.warning} for each in warnings
            ],
        }


async def show(config: Config, store: Store, board: BoardClient, ref: str) -> Json:
    card = await find_card(board, ref)
    before = await board.predecessor_cards(card.id)
    report, comments = await board.latest_report(card.id), await board.comments(card.id)
    job, runs = store.jobs.get(card.id), store.ledger.runs_of_card(card.id)
    job, reviews = job and await as_it_stands(config, job), await reviews_of(board, card)
    viewer = Viewer(config, store, [review.card for review in reviews])
    await viewer.read_branches([job] if job else [])
    summary, judged = viewer.describe(card, job), None if viewer.has_moved(job) else last_opinion(reviews)
    # A check of an earlier commit is still among the steps.
    has_checks = not viewer.has_moved(job) or (job and (viewer.checks(job) or {}).get("outcome") != "unchecked")
    deliveries = (*job.earlier_deliveries, job.delivery) if job else ()
    repeating = _repeats_wait(card, summary["wait"], comments)
    return {
        **summary,
        **delivered_work(job, has_moved=summary["has_moved"]),
        "id": card.id,
        "description": card.description,
        "script": card.script,
        "criteria": card.criteria,
        "after": [predecessor.identifier for predecessor in before],
        "worktree": str(working_directory(job)) if job and branch_of(job) and working_directory(job).exists() else None,
        "commit": job and job.worktree and job.worktree.head,
        "tip": job and coverage.shown_commit(job, viewer.tips.get(job.id)),
        "deliveries": [asdict(each) for each in deliveries if each and each.tip],
        "landed": _how_it_landed(store, job) if job and job.has_landed else None,
        "round": card.round,
        "asked_for": next((each.get("body") for each in reversed(comments) if each.get("kind") == "change"), None),
        "sent_back": _why_sent_back(card, comments),
        "spend": spend.as_json(store.spending.on_card(card.id)),
        "runs": [_run(run) for run in runs if run.phase == Phase.WORK],
        "steps": [_run(run) for run in runs if run.phase != Phase.WORK],
        "checks": [_run(run) for run in _latest_checks(runs) if has_checks],
        "report": report,
        "conclusion": rest_of_conclusion(report, job),
        "verdict": judged and judged.conclusion,
        "is_approved": judged and judged.verdict == Verdict.APPROVE,
        "findings": judged and findings_of(judged.conclusion),
        "comments": [_comment(comment, repeating) | _as_note(comment, job, runs) for comment in comments],
        "attachments": [attachments.name_of(each) for each in attachments.valid(card.attachments)],
        "rivals": await _side_by_side(viewer, await rivals_of(board, card)),
    }


def _as_note(comment: Json, job: JobRecord | None, runs: Sequence[Run]) -> Json:
    has_turn = any(run.is_agent and run.ended_at is None for run in runs)
    return {"is_read": is_read(comment, job, has_turn=has_turn) if is_note(comment) else None}


async def _side_by_side(viewer: Viewer, cards: Sequence[Card]) -> list[Json]:
    jobs, rows = viewer.store.jobs.get_many(card.id for card in cards), []
    if cards:
        await viewer.read_branches(jobs.values())
    for card in cards:
        job, size = jobs.get(card.id), None
        with suppress(MeerkatError):
            if job and (worktree := worktree_of(job)) and (shown := await shown_range(viewer.config, job)):
                size = asdict(await repository.diff_size(worktree.root, str(shown.start), str(shown.tip)))
        rows.append(
            {**viewer.describe(card, job), "diff": size, "spend": spend.as_json(viewer.store.spending.on_card(card.id))}
        )
    return rows


def _pull_request(pull: PullRequest | None) -> Json | None:
    if not (pull and pull.number):
        return None
    state = pull.state or PullState.CLOSED
    words = _CI_IN_WORDS[pull.ci] if pull.is_open else state
    return {"number": pull.number, "url": pull.url, "state": state, "ci": pull.ci, "head": pull.head, "text": words}


def _how_it_landed(store: Store, job: JobRecord) -> str | None:
    return describe_landing(store.jobs.landing_of(job)) or describe_merge(store.pull_requests.get(job.id))


def last_opinion(reviews: Sequence[Review]) -> Review | None:
    """A review that we filed only records an acceptance, and is nobody's opinion of the work."""
    return next((review for review in reversed(reviews) if review.verdict and not review.card.is_filed_by_us), None)


def _why_sent_back(card: Card, comments: Sequence[Json]) -> str | None:
    """While the round that it began is under way."""
    if card.round == 1 or card.status not in (Status.TODO, Status.IN_PROGRESS):
        return None
    return next((str(each.get("body")) for each in reversed(comments) if each.get("kind") == "change"), None)


def _repeats_wait(card: Card, wait: Json | None, comments: Sequence[Json]) -> Sequence[Json]:
    """The comments that say what the card waits for: its open question, or why it was blocked."""
    if wait and wait["code"] == WaitCode.QUESTION:
        return [comment for comment in comments if comment.get("kind") == "question"][-1:]
    if wait and wait["code"] == WaitCode.BLOCKED:
        keys = {f"{BLOCKED_KEY}:{card.mark}", returned_key(card, Return.BLOCK)}
        return [comment for comment in comments if keys.intersection(map(str, comment.get("refs") or ()))]
    return ()


def _comment(comment: Json, repeating: Sequence[Json]) -> Json:
    author = (comment.get("author") or {}).get("display_name")
    return {"author": author, "body": comment.get("body"), "repeats_waiting": comment in repeating}


def _latest_checks(runs: Sequence[Run]) -> list[Run]:
    """Those of the work as it now stands, each as it last ran. A batch's failure may be another card's."""
    checks: dict[str, Run] = {}
    for run in runs:
        if (run.lane, run.phase) == (Lane.WORKER, Phase.WORK):
            checks.clear()
        elif run.phase == Phase.CHECK and (run.batch_size == 1 or run.outcome == Outcome.SUCCEEDED):
            checks[run.command] = run
    return list(checks.values())


def _run(run: Run) -> Json:
    return {
        "id": run.id,
        "kind": run.kind,
        "lane": run.lane,
        "phase": run.phase,
        "batch_size": run.batch_size,
        "command": run.command,
        "outcome": run.outcome,
        "exit_code": run.exit_code,
        "cause": run.cause,
        "cost_usd": run.cost_usd,
        "tokens": run.tokens,
        "model": run.model,
        "cost_is_estimate": bool(run.is_estimate),
        "cost_is_notional": bool(run.is_notional),
        "conversation": run.conversation,
        "started_at": to_iso(run.started_at),
        "ended_at": run.ended_at and to_iso(run.ended_at),
    }


async def find_record(config: Config, store: Store, ref: str) -> tuple[str, JobRecord | None]:
    """A card's id and its job. The board is asked only about a card that has never started here."""
    if job := store.jobs.named(ref.encode(errors="replace").decode().strip()):
        return job.id, job
    async with connect(config) as board:
        card = await find_card(board, ref)
    return card.id, store.jobs.get(card.id)


async def hiding_secrets_of(config: Config, store: Store, ref: str) -> Config:
    """The settings with which to show what a card's runs wrote. They mask its project's secrets too."""
    _, job = await find_record(config, store, ref)
    return config.hiding(await secrets_to_hide(config, job))


async def find_job(config: Config, store: Store, ref: str) -> tuple[str, Job | None]:
    """``find_record`` with a ``loopstate.job.Job``."""
    card_id, job = await find_record(config, store, ref)
    return card_id, as_old_job(job) if job else None


async def diff(config: Config, store: Store, ref: str, *, stat: bool, last_round: bool = False) -> str:
    """What the card itself committed, without its predecessors' work. With ``last_round``, only what that changed."""
    job, root, shown = await _shown(config, store, ref)
    if last_round:
        patch = await branches.diff_since_last_round(job, root, shown, stat=stat)
    else:
        patch = await repository.diff(root, str(shown.start), str(shown.tip), stat=stat)
    return redact(patch, await secrets_to_hide(config, job))


async def diff_range(config: Config, store: Store, ref: str) -> tuple[Path, str, str]:
    """The repository, and the commits between which the card's own work lies."""
    _, root, shown = await _shown(config, store, ref)
    return root, str(shown.start), str(shown.tip)


async def _shown(config: Config, store: Store, ref: str) -> tuple[JobRecord, Path, Delivery]:
    _, job = await find_record(config, store, ref)
    if job and job.lane == Lane.RESEARCHER:
        raise MeerkatError(f"{job.identifier} gives an answer, and has no diff. Read it with: meerkat show {ref}")
    if job and not job.spec.checkout.repository:
        raise MeerkatError(
            f"{job.identifier} works in {job.spec.checkout.folder} itself, so it has no branch to compare."
        )
    job = job and await as_it_stands(config, job)
    if not (job and (worktree := worktree_of(job)) and (shown := await shown_range(config, job))):
        raise MeerkatError(f"{ref} has no branch yet. See what it waits for with: meerkat show {ref}")
    return job, worktree.root, shown
