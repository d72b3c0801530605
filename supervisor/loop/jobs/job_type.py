"""What a type of job is made of: its steps, and what the scheduler and the pool need to know about it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import anyio

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Lane, Phase
from loopstate.lifecycle.transitions import Event
from loopstate.outbox import Intent
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.log import log
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import RunSpec
from supervisor.loop.runtime import Runtime

_BEFORE_WORK = (Phase.CLAIM, Phase.PREPARE, Phase.SETUP)


@dataclass(frozen=True)
class Tools:
    """What a step may use."""

    runtime: Runtime
    connection: BoardConnection
    worktree_lock: anyio.Lock  # held while a card's worktree is reopened or removed

    @property
    def config(self) -> Config:
        return self.runtime.config

    @property
    def now(self) -> float:
        return self.runtime.clock()

    @property
    def backoff(self) -> float:
        return self.config.loop.retry_backoff


@dataclass(frozen=True)
class Decision:
    """How a step ended. The pool stores all three parts in one transaction."""

    job: JobRecord  # with whatever the step has learned, and still in its old state
    event: Event
    intents: tuple[Intent, ...] = ()


@dataclass(frozen=True)
class Step:
    """``start`` either decides at once or asks for a run, and must be safe to repeat.

    After a run, ``observe`` notes what the run did. Unless the run was interrupted, ``end`` then decides.
    """

    start: Callable[[Tools, JobRecord], Awaitable[Decision | RunSpec]]
    end: Callable[[Tools, JobRecord, RunResult], Awaitable[Decision]] | None = None
    observe: Callable[[Tools, JobRecord, RunResult], Awaitable[JobRecord]] | None = None


def log_end(job: JobRecord) -> None:
    cause = getattr(job.state, "reason", "").partition("\n")[0]
    log.info(f"{job.lane} {job.state.name()}", card=job.identifier, cause=cause or None)


@dataclass(frozen=True)
class JobType:
    lane: Lane
    steps: Mapping[Phase, Step]
    on_error: Callable[[JobRecord, MeerkatError, float], Decision] | None = None  # without one, the job gives up
    after_lost_runs: Callable[[JobRecord, Decision], Decision] = lambda _job, giving_up: giving_up
    clean_up: Callable[[JobRecord], Awaitable[None]] | None = None  # before the job's end is stored
    on_end: Callable[[Runtime, JobRecord], None] | None = None  # inside the transaction that stores its end
    log_end: Callable[[JobRecord], None] = log_end
    needs_slot: bool = True
    delivers: bool = False  # it starts from the project's base, and ends as a card to review
    warns_subject: bool = False  # nobody reads its own card, so its warnings go to the card that it is about too
    one_per_repository: bool = False
    overrides_holds: Callable[[JobRecord], bool] = lambda _job: False

    def agent_ahead(self, job: JobRecord) -> str | None:
        """The kind of agent that the job needs next, if it needs one."""
        has_agent = Phase.WORK in self.steps and not job.spec.card.script
        is_before_work = job.step in _BEFORE_WORK and (job.conversation.next_message or not job.work.is_done)
        return job.spec.agent.kind if has_agent and (job.step == Phase.WORK or is_before_work) else None

    def holds_slot(self, job: JobRecord) -> bool:
        return self.needs_slot and job.is_running
