"""Holds that follow from how runs and cards end. Pure."""

import re
from collections.abc import Sequence
from dataclasses import replace

from loopstate.holds import AGENT_TROUBLE, FAILING, Hold, kind_scope, project_scope
from loopstate.ledger import Outcome, Run
from loopstate.lifecycle.record import JobRecord
from supervisor.agents.configured import ACP
from supervisor.agents.events import Cause, Failure
from supervisor.agents.registry import KINDS
from supervisor.foundation.text import one_line

HOLDING_CAUSES = (Cause.USAGE_LIMIT, Cause.LOGIN, Cause.CREDIT, Cause.OWN_SANDBOX)
OWN_SANDBOX_ADVICE = "Allow user namespaces, or put `--sandbox danger-full-access` in its AGENT_ARGS to go without"
# A limit may be lifted before its stated time, and that time may be nonsense. A test run that fails costs nothing.
LONGEST_HOLD = 6 * 3600
LONGEST_GUESS = 3600
FIRST_GUESS = 150  # times RETRY_BACKOFF, so five minutes
TEST_RUN_PROOF = 60  # seconds of work after which a test run counts, although it has not ended
FAILURES_IN_A_ROW = 3
SCRIPT_FAILURES_IN_A_ROW = 5  # they cost nothing


def hold_for(
    run: Run, failure: Failure, before: Hold | None, unpassed_keys: Sequence[str], now: float, backoff: float
) -> Hold:
    """The hold on an agent whose run failed in a way that would fail any other.

    The runs that were live when a limit came all fail from it, and count as one failure.
    """
    if before and before.until and run.started_at < before.until:
        return before
    strikes = before.strikes + 1 if before else 0
    if failure.resets_at and failure.resets_at > now:
        # A provider that keeps naming a time just ahead must not be asked ever more often.
        pause = min(max(failure.resets_at - now, backoff * 4**strikes * bool(strikes)), LONGEST_HOLD)
    else:
        pause = min(FIRST_GUESS * backoff * 2 ** min(strikes, 30), LONGEST_GUESS)
    remedy = None if failure.cause == Cause.USAGE_LIMIT else f"meerkat resume --kind {run.kind}"
    reason = _explain(run.kind, failure, unpassed_keys, remedy)
    return Hold(kind_scope(run.kind), AGENT_TROUBLE, reason, now + pause, strikes, remedy)


def _explain(kind: str, failure: Failure, unpassed_keys: Sequence[str], remedy: str | None) -> str:
    said = one_line(failure.message).rstrip(".")
    if failure.cause == Cause.USAGE_LIMIT:
        return f"{kind} is paused by a usage limit ({said})."
    then = f"then run: {remedy}"
    if failure.cause == Cause.CREDIT:
        return f"{kind} is paused, since its account is out of credit ({said}). Add credit, {then}"
    if failure.cause == Cause.OWN_SANDBOX:
        return f"{kind} is paused, since its own sandbox cannot start ({said}). {OWN_SANDBOX_ADVICE}, {then}"
    key = ""
    if unpassed_keys:
        key = f" {' and '.join(unpassed_keys)} is set but was not passed to it; to pay with that, name it in AGENT_ENV."
    return (
        f"{kind} is paused, since its login failed ({said}).{key} To log in, {KINDS.get(kind, ACP).login_hint}, {then}"
    )


def ends_hold(hold: Hold, run: Run, now: float) -> bool:
    """Whether this run is the hold's test run, and has shown that its agent works again."""
    if hold.until is None or run.started_at < hold.until:
        return False
    if run.outcome == Outcome.RUNNING:
        return run.tokens > 0 and now - run.started_at >= TEST_RUN_PROOF
    return run.outcome == Outcome.SUCCEEDED or run.tokens > 0


def ready_for_test_run(hold: Hold, now: float) -> Hold:
    """The hold with its time over, so that one run may try the agent."""
    return replace(hold, until=min(hold.until or now, now))


def failure_signature(card: str, reason: str) -> str:
    """A failure's first and last line, without what differs from card to card, to tell whether cards fail alike."""
    lines = reason.replace(card, "").strip().splitlines() or [""]
    return re.sub(r"[0-9a-f]{7,}|[0-9]+\.[0-9]+", "", f"{lines[0]}\n{lines[-1]}")


def hold_for_failures(job: JobRecord, reason: str, in_a_row: int) -> Hold | None:
    if in_a_row < (SCRIPT_FAILURES_IN_A_ROW if job.spec.card.script else FAILURES_IN_A_ROW):
        return None
    remedy, cause = f"meerkat resume --project {job.project}", reason.partition("\n")[0]
    why = f"Project {job.project} is paused, since {in_a_row} cards in a row failed the same way: {cause}"
    return Hold(project_scope(job.project), FAILING, f"{why} Fix that, then run: {remedy}", remedy=remedy)
