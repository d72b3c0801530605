"""The researcher: an agent answers a card's question in a copy of the repository, which is then thrown away.

    claim → prepare → work → delivered

Its delivery has no commits, so nothing reviews or merges it, and accepting it closes the card.
"""

import socket
from contextlib import suppress
from dataclasses import replace

from loopstate.lifecycle.record import JobRecord, JobSpec, Recipe, WorktreeState
from loopstate.lifecycle.states import Delivery, Lane, Phase
from loopstate.lifecycle.transitions import AnswerDelivered, StepDone, StepRepeated
from supervisor.agents import events
from supervisor.agents.fields import clip
from supervisor.agents.reading import events_of
from supervisor.foundation import proposed_plan
from supervisor.foundation.brief import card_file, task_dir_name
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import printable
from supervisor.loop.board_sync import messages
from supervisor.loop.host.branches import follow_repository
from supervisor.loop.host.secrets import secrets_to_hide
from supervisor.loop.jobs import agent_turn, notes, prompts, questions, retries, scratch
from supervisor.loop.jobs.job_type import Decision, JobType, Step, Tools
from supervisor.loop.jobs.types import worker
from supervisor.loop.jobs.worktree import move_brief, starting_commits
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import Access, RunSpec
from supervisor.loop.runs.usage import parser_of
from supervisor.sandbox.request import GitUse
from supervisor.workspace.repository import identity_env
from supervisor.workspace.worktrees import review_copy
from supervisor.workspace.worktrees.worktree import build_on

MAX_ANSWER = 100_000  # characters
STREAM_END = 2 * 2**20  # bytes


def new_job(card_id: str, spec: JobSpec, previous: JobRecord | None) -> JobRecord:
    """A follow-up goes on in the same conversation, in a new copy."""
    spec = replace(spec, checkout=replace(spec.checkout, recipe=Recipe()))
    job = JobRecord.replacing(previous, card_id, Lane.RESEARCHER, spec)
    if previous is None:
        return job
    before, is_same_agent = previous.conversation, previous.spec.agent.kind == spec.agent.kind
    has_read_card = is_same_agent and before.has_read_card and previous.spec.card == spec.card
    conversation = replace(before, id=before.id if is_same_agent else None, has_read_card=has_read_card)
    return replace(job, conversation=conversation).with_work(answer=previous.work.answer)


def _copy_name(job: JobRecord) -> str:
    """The same in each round, since some agents find a conversation by its folder."""
    return f"{task_dir_name(job.identifier)}.research"


async def prepare(tools: Tools, job: JobRecord) -> Decision:
    job = await follow_repository(tools.config, job)
    if not (job.spec.checkout.repository and job.spec.checkout.base):
        raise MeerkatError("Research works in a copy of a git repository, and this project has none to copy.")
    job, copy = scratch.name_scratch(job, _copy_name(job))
    _, (first, *rest) = await starting_commits(job, copy.root)
    await review_copy.create_copy(copy, first)
    for commit in rest:
        await build_on(copy, commit, await identity_env(copy.path))
    move_brief(job)
    return Decision(job, StepDone(Phase.WORK))


async def research(tools: Tools, job: JobRecord) -> RunSpec:
    questions.clear_question(job)
    job = await notes.with_comments(tools, job)
    return await agent_turn.agent_run(tools, job, prompt_for(job), Access(GitUse.HAS_COPY))


def prompt_for(job: JobRecord) -> str:
    rules = [
        "The result is an answer, not a change. This folder is a copy, and nothing that you change here is kept.",
        f"The card's brief, with its comments, is {card_file(job.identifier)}.",
        "You work unattended. Say what you have assumed, and what you could not find out.",
        "Your final message is the answer, and the only thing that is read. Make it whole, and name files and lines.",
        *(proposed_plan.RULES if job.spec.card.wants_plan else ()),
    ]
    before = prompts.listing("It comes after other cards, whose agents said:", job.spec.predecessor_summaries)
    earlier = job.work.answer and f"The answer so far was:\n{job.work.answer}"
    opening = f"Meerkat asks you to look into card {task_dir_name(job.identifier)}"
    return prompts.compose(job, opening, rules, [before, earlier], "Give the whole answer again, not only what is new.")


async def after_research(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if not result.has_passed:
        return retries.after_agent_failure(job, result, tools.now, tools.backoff)
    job = job.with_work(answer=await _answer(tools, job, result) or job.work.answer)
    if interrupted := await worker.after_turn(tools, job):
        return interrupted
    if not job.work.answer:
        return ask_again(job, "The agent finished, but gave no answer.")
    try:
        job = job.with_work(plan=proposed_plan.read_plan(job.work.answer) if job.spec.card.wants_plan else ())
    except MeerkatError as fault:
        return ask_again(job, fault.message)
    return Decision(
        replace(job, worktree=None), AnswerDelivered(Delivery()), (messages.answered(job, socket.gethostname()),)
    )


def ask_again(job: JobRecord, fault: str) -> Decision:
    job = job.with_tries(attempts=job.tries.attempts + 1).with_conversation(next_message=fault)
    if job.tries.attempts >= retries.MAX_ATTEMPTS:
        return retries.give_up(job, fault, job.work.summary, blocked_reason="defect")
    return Decision(job, StepRepeated())


async def _answer(tools: Tools, job: JobRecord, result: RunResult) -> str:
    """The agent's last words, of which a run's reading keeps only the ends."""
    folder, answer = tools.config.state.run_folder(result.run.id), result.reading.final_text if result.reading else ""
    for line in folder.tail(STREAM_END).split("\n"):
        for event in events_of(parser_of(result.run), line.encode(errors="replace")):
            answer = event.text or answer if isinstance(event, events.Said | events.Finished) else answer
    config = tools.config.hiding(await secrets_to_hide(tools.config, job))
    return clip(printable(config.redact(answer)).strip(), MAX_ANSWER)


async def remove_copy(job: JobRecord) -> None:
    with suppress(MeerkatError):
        await scratch.remove_scratch(replace(job, worktree=WorktreeState(_copy_name(job))))


RESEARCHER = JobType(
    Lane.RESEARCHER,
    steps={
        Phase.CLAIM: Step(worker.claim),
        Phase.PREPARE: Step(prepare),
        Phase.WORK: Step(research, observe=agent_turn.remember_turn, end=after_research),
    },
    clean_up=remove_copy,
    on_end=worker.on_end,
    log_end=worker.log_end,
    delivers=True,
)
