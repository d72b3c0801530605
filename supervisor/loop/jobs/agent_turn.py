"""One turn of an agent: the run that starts it, and what the job remembers of it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from loopstate.files import PRIVATE_FOLDER, write_atomic
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.transitions import Revoked
from loopstate.lifecycle.waits import MustWait
from supervisor.agents.configured import PROMPT_FILE
from supervisor.agents.events import Cause
from supervisor.agents.kind import Launch
from supervisor.agents.registry import kind_in
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.vocabulary import Status
from supervisor.loop.host.agents import agent_program, why_unusable
from supervisor.loop.host.paths import working_directory, worktree_of
from supervisor.loop.jobs import confinement
from supervisor.loop.jobs.job_type import Decision, Tools
from supervisor.loop.limits.budget import dollars_left
from supervisor.loop.limits.enforcement import limits_of
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import Access, RunSpec
from supervisor.sandbox.request import GitUse
from supervisor.workspace.worktrees import worktree as worktrees

MISSING_AGENT_PAUSE = 60
_UNHEEDED = (Cause.OVERFLOW, Cause.OWN_SANDBOX)


async def agent_run(
    tools: Tools, job: JobRecord, prompt: str, access: Access, *, variables: Mapping[str, str] | None = None
) -> RunSpec:
    config, agent = tools.config, job.spec.agent
    if wait := why_unusable(config, agent.kind):
        raise MustWait(replace(wait, until=tools.now + MISSING_AGENT_PAUSE))
    kind, program = kind_in(config, agent.kind), agent_program(config, agent.kind) or ()
    settings, worktree = config.kinds[agent.kind].settings, worktree_of(job)
    job, is_confined = await confinement.decide(tools, job)  # here, since an agent with a sandbox of its own is told
    git_dirs = (
        await worktrees.git_dirs(worktree) if worktree and access.git_use == GitUse.WORKS and not is_confined else []
    )
    limits = limits_of(tools.runtime)
    launch = Launch(
        program,
        working_directory(job),
        job.conversation.id,
        agent.model or settings.model,
        settings.agent_args,
        git_dirs,
        budget_usd=dollars_left([*limits.day_caps, *limits.card_caps(job.card_id)]),
        is_confined=is_confined,
    )
    if any(PROMPT_FILE in word for word in (*program, *settings.agent_args)):
        file = confinement.place_of(config, job).path / "prompt.md"
        file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        write_atomic(file, prompt, durable=False)
        launch, access = replace(launch, prompt_file=file), replace(access, readable=(*access.readable, file))
    timeout = config.loop.session_turn_timeout
    return RunSpec(
        job,
        agent.kind,
        access,
        timeout,
        argv=kind.argv(launch),
        bridge=kind.bridge_for(launch),
        prompt=prompt,
        variables=variables or {},
        is_confined=is_confined,
    )


async def remember_turn(_tools: Tools, job: JobRecord, result: RunResult) -> JobRecord:
    """Note the conversation and the agent's last words, however the run ended."""
    job, reading = job.with_work(exit_code=result.run.exit_code), result.reading
    if reading is None:
        return job
    job = job.with_conversation(id=reading.conversation or job.conversation.id).with_work(denied=reading.denied)
    # An agent that ended before its first answer may never have seen the prompt.
    if reading.finished or reading.final_text or reading.usage.tokens or reading.open_tools:
        # If this run's conversation will not go on, or it could do nothing, the next must be told the news again.
        is_lost = not job.conversation.id or (result.failure is not None and result.failure.cause in _UNHEEDED)
        news = job.conversation.next_message if is_lost and not reading.finished else None
        job = job.with_conversation(has_read_card=True, next_message=news)
        job = job.with_work(summary=reading.final_text or job.work.summary)
    return job


async def card_status(tools: Tools, job: JobRecord) -> str | None:
    """Where the card is after the turn, if it is still ours. An agent that has `taskctl` may have moved it."""
    with suppress(MeerkatError):
        connection = tools.connection
        card = await connection.board.card(job.id) if job.spec.agent.shim else connection.cache.cards.get(job.id)
        return card.status if card and card.mark == job.spec.claim.mark else None
    return None


def release_if_set_aside(job: JobRecord, status: str | None) -> Decision | None:
    if status in (Status.AWAITING, Status.BLOCKED):
        return Decision(job, Revoked(f"The card was moved to {status} while its agent worked."))
    return None
