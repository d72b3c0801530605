"""What we tell the board about a job. Pure."""

from loopstate.job import Job
from loopstate.ledger import Outcome, Run
from loopstate.outbox import Errand, Intent
from supervisor.foundation.text import count, one_line, printable
from supervisor.foundation.vocabulary import Json
from supervisor.loop.ownership import loop_of
from supervisor.loop.verdicts import Verdict, findings_of, review_report
from supervisor.loop.workplace import branch_of
from supervisor.workspace.git import listed

FOR_PEOPLE = "meerkat:note"  # starts the key of a comment that is no news to an agent
COMMAND_LIMIT = 500
MAX_ANCHORS = 64


def session(job: Job, run: Run, pid: int | None = None) -> Intent:
    status = {Outcome.RUNNING: "running", Outcome.SUCCEEDED: "closed", Outcome.STOPPED: "closed"}.get(run.outcome)
    order = job.order
    row = {
        "seg": job.lane,
        "owner": order.actor,
        "owner_kind": order.kind,
        "session_id": run.conversation or job.conversation or run.id,
        "pid": pid,
        "status": status or "failed",
        "goal": f"round {order.round}",
        "meta": {"kind": "card-session", "loop": loop_of(order.mark), "round": str(order.round)},
    }
    return _intent(job, Errand.SESSION, row)


def blocking(job: Job, blocked_reason: str) -> tuple[Intent, ...]:
    kept = f"\n\nIts work is kept on the branch {branch}." if (branch := branch_of(job)) else ""
    comment = {"body": f"Blocked. {printable(job.reason or '')}{kept}", "key": f"{FOR_PEOPLE}:blocked:{job.order.mark}"}
    return _intent(job, Errand.COMMENT, comment), _intent(job, Errand.BLOCK, {"blocked_reason": blocked_reason})


def question(job: Job) -> Intent:
    return _intent(job, Errand.ASK, {"awaiting_reason": "E3", "question": job.reason})  # E3: a question of design


def answer(job: Job, text: str) -> Intent:
    comment = {"body": printable(text), "key": f"meerkat:{job.id}", "kind": "decision", "author": "Director"}
    return _intent(job, Errand.COMMENT, comment)


def review(job: Job, verdict: Verdict) -> Intent:
    order = job.order
    evidence = [{"kind": "commit", "sha": str(order.work_tip)[:40]}, _command(order.kind, job.work_exit_code or 0)]
    return _intent(job, Errand.DELIVER, review_report(verdict, findings_of(job.summary), order.criteria, evidence))


def evidence_of(job: Job) -> list[Json]:
    order, exit_code = job.order, job.work_exit_code
    evidence: list[Json] = [{"kind": "commit", "sha": job.tree.head[:40]}] if job.tree and job.tree.head else []
    evidence += [_command(check, 0) for check in order.recipe.verify[: min(job.checks_passed, MAX_ANCHORS - 2)]]
    # -1 where the keeper died before it could record one.
    return [*evidence, _command(order.script or order.kind, -1 if exit_code is None else exit_code)]


def delivery(job: Job, host: str) -> Intent:
    """The evidence is what we observed. Whatever rests on the agent's word is labelled as claimed."""
    order, evidence = job.order, evidence_of(job)
    cited = " ".join(f"evidence[{number}]" for number in range(1, min(len(evidence), 4) + 1))
    claimed = f"Claimed: no command checks this criterion. {cited}"
    whole = f"{'Checked' if order.recipe.verify else 'Claimed, and unchecked'}: {cited}"
    items = [(criterion, claimed) for criterion in order.criteria] or [(one_line(order.title), whole)]
    report = {
        "conclusion": printable(_conclusion(job, host)),
        "acceptance": [{"text": text, "status": "met", "note": note} for text, note in items],
        "evidence": evidence,
    }
    return _intent(job, Errand.DELIVER, report)


def _conclusion(job: Job, host: str) -> str:
    checks = job.order.recipe.verify
    verdict = f"Checked: {count(len(checks), 'check')} passed." if checks else "Delivered unchecked: it has no check."
    place = f"on the branch {branch}" if (branch := branch_of(job)) else "in the project's folder"
    said = [f"\nThe agent said: {job.summary}"] if job.summary else []
    ignored = [left_out(job)] if job.tree and job.tree.left_out else []
    return "\n".join([f"{verdict} The work is {place}, on {host}.", *job.notes, *ignored, *said])


def left_out(job: Job) -> str:
    paths = job.tree.left_out if job.tree else ()
    return f"These were written but not committed, since git ignores them: {listed(paths)}."


def _command(text: str, exit_code: int) -> Json:
    return {"kind": "command", "cmd": text[:COMMAND_LIMIT], "exit_code": exit_code}


def _intent(job: Job, errand: Errand, content: Json) -> Intent:
    order = job.order
    return Intent(
        errand, job.id if job.has_card else job.card_id, order.mark, order.round, order.kind, order.actor, content
    )
