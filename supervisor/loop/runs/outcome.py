"""How a run ended, judged from what its keeper recorded and its stream showed. Pure."""

from dataclasses import dataclass, replace

from loopstate.ledger import Outcome, Run
from loopstate.lifecycle.states import Phase
from loopstate.runfolder import Exit
from supervisor.agents.events import Cause, Failure
from supervisor.agents.reading import Reading, verdict
from supervisor.foundation.settings import LoopSettings
from supervisor.keeper.client import Stop
from supervisor.loop.runs.timeouts import describe_timeout
from supervisor.loop.runs.usage import parser_of

_INTERRUPTIONS: dict[str | None, str] = {
    Stop.ASKED: "was stopped",
    Stop.REVOKED: "was stopped, since the card is no longer ours",
    Stop.CUT_OFF: "was stopped, since the board was out of reach for so long that another host may take the card",
    Stop.NOTE: "was interrupted for a note",
    Stop.TAKEN: "was stopped, since the card was taken by hand",
    Stop.BUDGET: "was stopped at the budget",
    Stop.UNWATCHED: "was stopped, since no supervisor was watching it",
}


@dataclass(frozen=True)
class RunResult:
    run: Run  # its cause completes a sentence about the run: "exited 1"
    reading: Reading | None = None
    failure: Failure | None = None
    output: str = ""  # the end of what it printed, readably
    met_full_disk: bool = False
    was_confined: bool = False
    refused_hosts: tuple[str, ...] = ()

    @property
    def has_passed(self) -> bool:
        return self.run.outcome == Outcome.SUCCEEDED


def as_disk_full(result: RunResult) -> RunResult:
    """Turn a failure into an interruption. A run that failed on a full disk says nothing about the work."""
    if result.run.outcome in (Outcome.SUCCEEDED, Outcome.STOPPED):
        return result
    run = replace(result.run, outcome=Outcome.STOPPED, cause="met a full disk")
    return replace(result, run=run, failure=None, met_full_disk=True)


def classify(
    run: Run, exit: Exit | None, reading: Reading | None, stderr: str, settings: LoopSettings, now: float
) -> RunResult:
    """Say how the run ended. If an agent printed a result, that counts whatever its exit code, so it is not redone."""
    code, stopped_for = (exit.code, exit.stopped_for) if exit else (None, None)
    failure = verdict(parser_of(run), reading, code, stderr) if reading else None
    outcome, cause = Outcome.FAILED, None
    if failure and failure.cause == Cause.BUDGET:
        outcome, cause = Outcome.STOPPED, _INTERRUPTIONS[Stop.BUDGET]
    elif reading and (reading.finished or reading.failure):
        outcome = Outcome.FAILED if failure else Outcome.SUCCEEDED
    elif exit is None:
        outcome, cause = Outcome.LOST, "was lost: its keeper was killed, or the machine went down"
    elif stopped_for in _INTERRUPTIONS:
        outcome, cause = Outcome.STOPPED, _INTERRUPTIONS[stopped_for]
    elif cause := describe_timeout(stopped_for, run.phase == Phase.WORK, settings):
        outcome = Outcome.TIMED_OUT
    elif reading is None and exit.code == 0:
        outcome = Outcome.SUCCEEDED
    elif reading is None:
        cause = f"exited {exit.code}" if exit.code > 0 else f"was killed by signal {-exit.code}"
    if outcome == Outcome.FAILED and failure:
        cause = f"failed: {failure.message}"
    closed = replace(run, ended_at=exit.ended_at if exit else now, outcome=outcome, exit_code=code, cause=cause)
    return RunResult(closed, reading, failure if outcome == Outcome.FAILED else None)
