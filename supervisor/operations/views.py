"""What ``status``, ``show`` and ``diff`` see: the board's cards joined with our own records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopstate.job import Job, Lane, Phase, Result
from loopstate.ledger import Run
from loopstate.queue import Wait
from loopstate.store import Store
from loopstate.timestamps import to_iso
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import NEEDING_USER, Json, Status
from supervisor.keeper import client
from supervisor.loop import control
from supervisor.loop.acceptance import Review
from supervisor.loop.deliveries import landing_of, reviews_of
from supervisor.loop.front import rest_of
from supervisor.loop.verdicts import Verdict, findings_of
from supervisor.loop.workplace import branch_of, working_directory, worktree_of
from supervisor.operations import spend
from supervisor.operations.connection import connect, find_card
from supervisor.operations.landings import how_it_landed
from supervisor.operations.waiting import lands_unaided, review_of, stage_of, why_capped, why_waiting
from supervisor.workspace import repository


@dataclass
class Viewer:
    config: Config
    store: Store
    reviews: Sequence[Card] = ()
    has_supervisor: bool = field(init=False)

    def __post_init__(self) -> None:
        self.has_supervisor = control.is_running(self.config.state)
        self._waits = self.store.queue.waits()
        # A review is shown as a part of the card that it reviews.
        self._waits |= {str(each.review_of): self._waits[each.id] for each in self.reviews if each.id in self._waits}
        self._letters = self.store.outbox.letters()
        self._runs = {run.job_id: run for run in self.store.ledger.open_runs()}

    def summaries(self, cards: Sequence[Card]) -> list[Json]:
        jobs = self.store.queue.jobs([card.id for card in cards])
        return [self.summary(card, jobs.get(card.id)) for card in cards]

    def summary(self, card: Card, job: Job | None) -> Json:
        run = self._runs.get(card.id)
        letters = [letter for letter in self._letters if letter.intent.card_id == card.id]
        has_run = run is not None and client.is_alive(self.config.state.run_folder(run.id))
        landing = landing_of(self.store.queue, job) if job and job.is_delivered else None
        wait = self._waits.get(landing.id if landing and landing.is_parked else card.id) or (
            self._waits.get(rest_of(card.project)) if card.status == Status.TODO else None
        )
        if capped := why_capped(self.config, self.store, card, job):
            wait = Wait(capped, is_passing=True)
        waiting = why_waiting(
            card, job, wait, letters, has_supervisor=self.has_supervisor, has_run=has_run, landing=landing
        )
        is_landing = card.status == Status.IN_REVIEW and lands_unaided(self.config, card, job, landing)
        return {
            "identifier": card.identifier,
            "title": self.config.redact(card.title),
            "status": card.status,
            "project": card.project,
            "priority": card.priority,
            "branch": job and branch_of(job),
            "phase": job.phase if job and job.holds_slot else None,
            "checked": job.checks_passed > 0 if job and job.result == Result.PASSED else None,
            "review": review_of(job),
            "accepted": bool(job and job.is_delivered and job.accepted_by and not job.sent_back),
            "stage": stage_of(card, job, landing),
            "waiting": waiting.text,
            "asks": waiting.asks,
            "ends_with_retry": waiting.ends_with_retry,
            "is_stuck": waiting.is_stuck,
            "needs_user": waiting.asks or bool(capped) or (card.status in NEEDING_USER and not is_landing),
        }


async def show(config: Config, store: Store, board: BoardClient, ref: str) -> Json:
    card = await find_card(board, ref)
    before = await board.predecessor_cards(card.id)
    report, comments = await board.latest_report(card.id), await board.comments(card.id)
    job, runs = store.queue.job(card.id), store.ledger.runs_of_card(card.id)
    reviews = await reviews_of(board, card)
    judged = last_opinion(reviews)
    summary = Viewer(config, store, [review.card for review in reviews]).summary(card, job)
    return {
        **summary,
        "id": card.id,
        "description": card.description,
        "script": card.script,
        "criteria": card.criteria,
        "after": [predecessor.identifier for predecessor in before],
        "worktree": str(working_directory(job)) if job and branch_of(job) and working_directory(job).exists() else None,
        "commit": job and job.tree and job.tree.head,
        "landed": how_it_landed(landing_of(store.queue, job)) if job and card.status == Status.DONE else None,
        "sent_back": _why_sent_back(card, comments),
        "spend": spend.as_json(store.spending.on_card(card.id)),
        "runs": [_run(run) for run in runs if run.phase == Phase.WORK],
        "steps": [_run(run) for run in runs if run.phase != Phase.WORK],
        "checks": [_run(run) for run in _latest_checks(runs)],
        "report": report,
        "verdict": judged and judged.conclusion,
        "is_approved": judged and judged.verdict == Verdict.APPROVE,
        "findings": judged and findings_of(judged.conclusion),
        "comments": [_comment(comment, summary["waiting"]) for comment in comments],
    }


def last_opinion(reviews: Sequence[Review]) -> Review | None:
    """A review that we filed only records an acceptance, and is nobody's opinion of the work."""
    return next((review for review in reversed(reviews) if review.verdict and not review.card.is_filed_by_us), None)


def _why_sent_back(card: Card, comments: Sequence[Json]) -> str | None:
    """While the round that it began is under way."""
    if card.round == 1 or card.status not in (Status.TODO, Status.IN_PROGRESS):
        return None
    return next((str(each.get("body")) for each in reversed(comments) if each.get("kind") == "change"), None)


def _comment(comment: Json, waiting: str | None) -> Json:
    body = str(comment.get("body"))
    return {
        "author": (comment.get("author") or {}).get("display_name"),
        "body": comment.get("body"),
        # A question, and the reason for a block, are also filed as comments.
        "repeats_waiting": bool(
            waiting and (body.startswith("Blocked.") or f"asks: {body}" in waiting or waiting.startswith(f"{body}\n"))
        ),
    }


def _latest_checks(runs: Sequence[Run]) -> list[Run]:
    """Those of the work as it now stands, each as it last ran."""
    checks: dict[str, Run] = {}
    for run in runs:
        if (run.lane, run.phase) == (Lane.WORKER, Phase.WORK):
            checks.clear()
        elif run.phase == Phase.CHECK:
            checks[run.command] = run
    return list(checks.values())


def _run(run: Run) -> Json:
    return {
        "id": run.id,
        "kind": run.kind,
        "lane": run.lane,
        "phase": run.phase,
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


async def find_job(config: Config, store: Store, ref: str) -> tuple[str, Job | None]:
    """A card's id and its job. The board is asked only about a card that has never started here."""
    if job := store.queue.job_named(ref.encode(errors="replace").decode().strip()):
        return job.id, job
    async with connect(config) as board:
        card = await find_card(board, ref)
    return card.id, store.queue.job(card.id)


async def diff(config: Config, store: Store, ref: str, *, stat: bool) -> str:
    """What the card itself committed, without its predecessors' work."""
    return await repository.diff(*await diff_range(config, store, ref), stat=stat)


async def diff_range(config: Config, store: Store, ref: str) -> tuple[Path, str, str]:
    """The repository, and the commits between which the card's own work lies."""
    _, job = await find_job(config, store, ref)
    if job and not job.order.repository:
        raise MeerkatError(
            f"{job.order.identifier} works in {job.order.folder} itself, so it has no branch to compare."
        )
    worktree = job and worktree_of(job)
    if not (job and worktree and job.tree and job.tree.start):
        raise MeerkatError(f"{ref} has no branch yet. See what it waits for with: meerkat show {ref}")
    end = await repository.find_commit(worktree.root, worktree.ref) or job.tree.head or worktree.ref
    return worktree.root, job.tree.start, end
