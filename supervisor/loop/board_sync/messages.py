"""What we tell the board about a job, as intents for the outbox. Pure."""

from loopstate.ledger import Outcome, Run
from loopstate.lifecycle.record import JobRecord
from loopstate.outbox import Errand, Intent
from supervisor.foundation.text import count, one_line, printable
from supervisor.foundation.vocabulary import SCRIPT_KIND, Json
from supervisor.loop.board_sync.evidence_text import remarks_on, warning_lines
from supervisor.loop.board_sync.ownership import loop_of
from supervisor.loop.board_sync.verdicts import Verdict, findings_of, review_report
from supervisor.loop.host.paths import branch_of

FOR_PEOPLE = "meerkat:note"  # starts the key of a comment that is no news to an agent
NOTE_KEY = "meerkat:for-agent"  # starts the key of a comment that `meerkat note` has written
BLOCKED_KEY = f"{FOR_PEOPLE}:blocked"  # starts the key of the comment that says why a card is blocked
COMMAND_LIMIT = 500
MAX_ANCHORS = 64


def session(job: JobRecord, run: Run, pid: int | None = None) -> Intent:
    status = {Outcome.RUNNING: "running", Outcome.SUCCEEDED: "closed", Outcome.STOPPED: "closed"}.get(run.outcome)
    claim = job.spec.claim
    row = {
        "seg": job.lane,
        "owner": claim.actor,
        "owner_kind": job.spec.agent.kind,
        "session_id": run.conversation or job.conversation.id or run.id,
        "pid": pid,
        "status": status or "failed",
        "goal": f"round {claim.round}",
        "meta": {"kind": "card-session", "loop": loop_of(claim.mark), "round": str(claim.round)},
    }
    return _intent(job, Errand.SESSION, row)


def blocking(job: JobRecord, reason: str, blocked_reason: str) -> tuple[Intent, ...]:
    kept = f"\n\nIts work is kept on the branch {branch}." if (branch := branch_of(job)) else ""
    comment = {"body": f"Blocked. {printable(reason)}{kept}", "key": f"{BLOCKED_KEY}:{job.spec.claim.mark}"}
    return _intent(job, Errand.COMMENT, comment), _intent(job, Errand.BLOCK, {"blocked_reason": blocked_reason})


def question(job: JobRecord, text: str) -> Intent:
    return _intent(job, Errand.ASK, {"awaiting_reason": "E3", "question": text})  # E3: a question of design


def answer(job: JobRecord, text: str) -> Intent:
    comment = {"body": printable(text), "key": f"meerkat:{job.id}", "kind": "decision", "author": "Director"}
    return _intent(job, Errand.COMMENT, comment)


def review(job: JobRecord, verdict: Verdict) -> Intent:
    evidence = [
        {"kind": "commit", "sha": str(job.subject.tip)[:40]},
        _command(job.spec.agent.kind, job.work.exit_code or 0),
    ]
    report = review_report(verdict, findings_of(job.work.summary), job.spec.card.criteria, evidence)
    return _intent(job, Errand.DELIVER, report)


def evidence_of(job: JobRecord) -> list[Json]:
    head, exit_code = job.worktree and job.worktree.head, job.work.exit_code
    evidence: list[Json] = [{"kind": "commit", "sha": head[:40]}] if head else []
    evidence += [_command(check, 0) for check in job.recipe.verify[: min(job.work.checks_passed, MAX_ANCHORS - 2)]]
    # -1 where the keeper died before it could record an exit code.
    return [*evidence, _command(job.spec.card.script or job.spec.agent.kind, -1 if exit_code is None else exit_code)]


def delivery(job: JobRecord, host: str) -> Intent:
    """The card's report. Its evidence is what we observed, and whatever rests on the agent's word is called claimed."""
    card, evidence = job.spec.card, evidence_of(job)
    cited = " ".join(f"evidence[{number}]" for number in range(1, min(len(evidence), 4) + 1))
    claimed = f"Claimed: no command checks this criterion. {cited}"
    whole = f"{'Checked' if job.recipe.verify else 'Claimed, and unchecked'}: {cited}"
    items = [(criterion, claimed) for criterion in card.criteria] or [(one_line(card.title), whole)]
    report = {
        "conclusion": printable(_conclusion(job, host)),
        "acceptance": [{"text": text, "status": "met", "note": note} for text, note in items],
        "evidence": evidence,
    }
    return _intent(job, Errand.DELIVER, report)


def answered(job: JobRecord, host: str) -> Intent:
    """A researcher's report. It has only the ends of a long answer."""
    report = delivery(job, host).content | {"conclusion": printable(f"Answered on {host}.\n{job.work.summary}")}
    return _intent(job, Errand.DELIVER, report)


def _conclusion(job: JobRecord, host: str) -> str:
    if job.work.found_nothing:
        return "\n".join(
            [f"It found nothing to change, on {host}.", *warning_lines(job.work), job.work.summary]
        ).strip()
    checks = job.recipe.verify
    verdict = f"Checked: {count(len(checks), 'check')} passed." if checks else "Delivered unchecked: it has no check."
    verdict = (
        "Its checks run as it lands." if job.spec.agent.kind == SCRIPT_KIND and not job.spec.card.script else verdict
    )
    place = f"on the branch {branch}" if (branch := branch_of(job)) else "in the project's folder"
    said = [f"\nThe agent said: {job.work.summary}"] if job.work.summary else []
    evidence = [*warning_lines(job.work), *remarks_on(job.work)]
    return "\n".join([f"{verdict} The work is {place}, on {host}.", *evidence, *said])


def _command(text: str, exit_code: int) -> Json:
    return {"kind": "command", "cmd": text[:COMMAND_LIMIT], "exit_code": exit_code}


def _intent(job: JobRecord, errand: Errand, content: Json) -> Intent:
    """An intent for the card that the job has claimed, or else for the card that it is about."""
    claim, card_id = job.spec.claim, job.id if job.is_claimed else job.card_id
    return Intent(errand, card_id, claim.mark, claim.round, job.spec.agent.kind, claim.actor, content)
