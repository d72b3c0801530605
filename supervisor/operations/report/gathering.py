"""The report's facts, as its JSON has them: the board's cards joined with the ledger and with git."""

import shlex
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from loopstate.ledger import Outcome, Run
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Closed, Phase
from loopstate.spending import Spend
from loopstate.store import Store
from loopstate.timestamps import to_iso
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.hours import budget_day
from supervisor.foundation.text import printable
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Json, Status
from supervisor.foundation.warning_text import not_in_wait
from supervisor.loop.acceptance.observe import reviews_of
from supervisor.loop.board_sync.verdicts import Verdict, findings_of
from supervisor.loop.host.branches import follow_repository, shown_range
from supervisor.loop.host.paths import branch_of, worktree_of
from supervisor.loop.limits.budget import day_caps
from supervisor.operations import spend
from supervisor.operations.card_evidence import delivered_work
from supervisor.operations.card_state import accept_command
from supervisor.operations.connection import connect
from supervisor.operations.deliveries import Deliveries
from supervisor.operations.report.period import default_start
from supervisor.operations.report.survey import Group, Survey, notable_holds, survey_board, survey_records
from supervisor.operations.triage import triaged
from supervisor.operations.upstream import bases_behind
from supervisor.operations.views import Viewer, last_opinion
from supervisor.workspace import repository

CARDS_PER_GROUP = 50
BUDGET_DAYS = 7


async def gather(config: Config, store: Store, since: float | None = None, *, asks_remotes: bool = False) -> Json:
    now = time.time()
    since = default_start(config.loop.hours, now) if since is None else since
    try:
        async with connect(config) as board:
            survey, outage = await survey_board(config, store, board, since), None
            verdicts = {card.id: await _verdict(board, card) for _, card in _listed(survey) if store.jobs.get(card.id)}
    except BoardUnavailable as error:
        survey, outage, verdicts = survey_records(config, store, since), error.message, {}
    viewer = Viewer(config, store, survey.reviews)
    await viewer.read_branches(store.jobs.get_many(card.id for _, card in _listed(survey)).values())
    cards = [await _card(viewer, group, card, verdicts.get(card.id), now) for group, card in _listed(survey)]
    report = {
        "since": to_iso(since),
        "until": to_iso(now),
        "supervisor": {"running": viewer.has_supervisor},
        "start_command": viewer.start_command,
        "board": {"reachable": outage is None, "error": outage},
        "holds": notable_holds(config, store, now),
        "behind": await bases_behind(config, {card.project for _, card in _listed(survey)}, asks_remotes=asks_remotes),
        "counts": survey.counts,
        "cards": await _with_triage(config, store, cards),
        "spend": _spend(config, store, since, now),
        "slept_seconds": store.ledger.slept_since(since),
    }
    return dict(_scrubbed(config, report))


async def _with_triage(config: Config, store: Store, cards: list[Json]) -> list[Json]:
    to_review = [card for card in cards if card["group"] == Group.REVIEW]
    facts = await Deliveries().facts(config, store, {card["identifier"] for card in to_review})
    ordered = iter(triaged(to_review, facts))
    return [next(ordered) if card["group"] == Group.REVIEW else card for card in cards]


def _listed(survey: Survey) -> list[tuple[Group, Card]]:
    return [(group, card) for group, cards in survey.groups.items() for card in cards[:CARDS_PER_GROUP]]


async def _verdict(board: BoardClient, card: Card) -> tuple[str, str] | None:
    if review := last_opinion(await reviews_of(board, card)):
        return "approved" if review.verdict == Verdict.APPROVE else "rejected", findings_of(review.conclusion)
    return None


async def _card(viewer: Viewer, group: Group, card: Card, verdict: tuple[str, str] | None, now: float) -> Json:
    store = viewer.store
    job, runs = store.jobs.get(card.id), store.ledger.runs_of_card(card.id)
    summary = viewer.describe(card, job)
    word, findings = (not summary["has_moved"] and verdict) or (summary["review"], None)
    size, fault = await _diff(viewer, job) if job else (None, None)
    return {
        **summary,
        **delivered_work(job, has_moved=summary["has_moved"]),
        "group": group,
        "diff": size,
        "diff_fault": fault,
        "checks": job and (viewer.checks(job) or _failed_checks(job, runs)),
        "verdict": word,
        "findings": findings or None,
        "notes": [each["text"] for each in not_in_wait(summary["warnings"])],
        "seconds": round(sum(max(0, (run.ended_at or now) - run.started_at) for run in runs), 1) if runs else None,
        "spend": spend.as_json(store.spending.on_card(card.id)),
        "commands": _commands(group, card, job, summary, size, fault),
    }


async def _diff(viewer: Viewer, job: JobRecord) -> tuple[Json | None, str | None]:
    """The size of the card's own work, and what is amiss with its branch."""
    job = await follow_repository(viewer.config, job)
    if not ((worktree := worktree_of(job)) and branch_of(job)):
        return None, None
    if not (worktree.root / ".git").exists():
        return None, "repository is gone"
    with suppress(MeerkatError):
        # A landing removes the branch. The commit that was checked outlives it.
        is_gone = not isinstance(job.state, Closed) and not await repository.find_commit(worktree.root, worktree.ref)
        if shown := await shown_range(viewer.config, job):
            size = await repository.diff_size(worktree.root, str(shown.start), str(shown.tip))
            return asdict(size), "branch is gone" if is_gone else None
    return None, "branch cannot be read"


def _failed_checks(job: JobRecord, runs: list[Run]) -> Json | None:
    """Before the delivery, the checks have said something of the work as it stands only if the last one failed."""
    last = next((run for run in reversed(runs) if run.job_id == job.id), None)
    has_failed = last and last.phase == Phase.CHECK and last.outcome in (Outcome.FAILED, Outcome.TIMED_OUT)
    counts = {"passed": job.work.checks_passed, "total": len(job.recipe.verify)}
    return {"outcome": "failed", **counts} if has_failed else None


def _commands(
    group: Group, card: Card, job: JobRecord | None, summary: Json, size: Json | None, fault: str | None
) -> list[str]:
    forms = []
    if card.outsider and group == Group.QUESTION:
        forms = ["show {}", "allow {}", "cancel {}"]
    elif group == Group.QUESTION:
        forms = ["answer {} TEXT"]
    elif group == Group.BLOCKED:
        can_retry = card.status == Status.BLOCKED or summary["ends_with_retry"]
        forms = ["logs {}" if job else "show {}", "retry {}" if can_retry else "cancel {}"]
        forms += ["diff {}", "accept {}"] if summary["can_accept"] else []
    elif group == Group.DONE and summary["can_accept"] and summary["wait"]:
        forms = ["diff {}", "accept {}", "retry {}"]
    elif group == Group.REVIEW and fault:
        forms = ["show {}", "cancel {}"]
    elif group == Group.REVIEW and job and job.is_delivered:
        forms = ["diff {}" if size and size["files"] else "show {}", "accept {}", "reject {} --why TEXT"]
    elif group == Group.REVIEW:  # an epic, or a card whose branch is on another machine
        forms = ["show {}", "accept {}"] if summary["can_accept"] else ["show {}"]
    name = shlex.quote(card.identifier)
    return [accept_command(name, job) if form == "accept {}" else f"meerkat {form.format(name)}" for form in forms]


def _spend(config: Config, store: Store, since: float, now: float) -> Json:
    """The caps are per day, so each budget day that the period touches is set against them, whole."""
    day_count, start = 1, budget_day(config.loop.hours, now)[0]
    while start > since and day_count < BUDGET_DAYS:
        day_count, start = day_count + 1, budget_day(config.loop.hours, start - 1)[0]
    days = spend.by_day(config, store, now, day_count)
    for day in days:
        del day["cards"]
        day["caps"] = [asdict(cap) for cap in day_caps(config.loop, Spend(day["tokens"], day["cost_usd"] or 0))]
    # Use is booked by the minute.
    return {**spend.as_json(store.spending.since(since // 60 * 60)), "days": days, "has_earlier_days": start > since}


def _scrubbed(config: Config, value: Any) -> Any:
    """Before any text is shortened or escaped, after which a secret would no longer be recognised."""
    if isinstance(value, dict):
        return {key: _scrubbed(config, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(config, item) for item in value]
    return config.redact(printable(value)) if isinstance(value, str) else value
