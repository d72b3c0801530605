"""The director: where that role is installed, it hears an agent's question first, and answers it or passes it on.

    prepare → work → succeeded

The agent asked through `taskctl`, and waits for the answer inside its own run.
"""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import Agent, JobRecord, Recipe
from loopstate.lifecycle.states import Lane, Phase, Succeeded
from loopstate.lifecycle.transitions import Passed, Queued, StepDone, advance
from supervisor.agents.roles import Roles
from supervisor.foundation.brief import task_dir_name
from supervisor.foundation.vocabulary import Json
from supervisor.loop.alerts.raising import question_alert, raise_alert
from supervisor.loop.board_sync import messages
from supervisor.loop.host.agents import installed_kinds
from supervisor.loop.host.paths import working_directory
from supervisor.loop.jobs import agent_turn, prompts, retries
from supervisor.loop.jobs.job_type import Decision, JobType, Step, Tools
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import Access, RunSpec
from supervisor.loop.runtime import Runtime

_ANSWER = re.compile(r"[*_]*ANSWER[*_]*:[*_]*(.*)", re.DOTALL)
_ESCALATION = re.compile(r"\bESCALATE\b")


def pass_on_question(runtime: Runtime, roles: Roles, asking: JobRecord, question: Json) -> None:
    """Queue the director for a question, once. With no director installed, alert the user."""
    text, job_id = str(question.get("body")), f"ask:{question.get('id')}"
    kind = next((kind for kind in installed_kinds(runtime.config) if kind in roles.director), None)
    with runtime.store.change():
        if kind is None:
            raise_alert(runtime, question_alert(asking.identifier, text, job_id))
        elif runtime.store.jobs.get(job_id) is None:
            about = asking.spec_about()
            # A folder of its own: the card has its one agent, and the checkout is the user's.
            folder = runtime.config.state.path / "director" / task_dir_name(asking.identifier)
            role = f"You are the director. Follow {roles.director[kind]}. The work is in {working_directory(asking)}."
            spec = replace(
                about,
                checkout=replace(about.checkout, folder=str(folder), repository=None, base=None, recipe=Recipe()),
                agent=Agent(kind, is_pinned=True, instructions=role),
                subjects=(replace(about.subjects[0], report=text),),
            )
            runtime.store.jobs.save(advance(JobRecord(job_id, Lane.DIRECTOR, spec), Queued(Phase.PREPARE)))


async def prepare(_tools: Tools, job: JobRecord) -> Decision:
    Path(job.spec.checkout.folder).mkdir(parents=True, exist_ok=True)
    return Decision(job, StepDone(Phase.WORK))


async def consider(tools: Tools, job: JobRecord) -> RunSpec:
    rules = [
        f"The card's agent asks: {job.subject.report}",
        "Read what you need, and change nothing.",
        "If the decision is yours to make, begin your final message with `ANSWER:` and give it. If it is a human's, as "
        "with scope, security or data, reply `ESCALATE`.",
    ]
    opening = f"Meerkat asks you to answer a question about card {task_dir_name(job.identifier)}"
    asking = tools.runtime.store.jobs.get(job.card_id)
    access = Access(readable=(working_directory(asking),) if asking else ())
    return await agent_turn.agent_run(tools, job, prompts.compose(job, opening, rules), access)


async def after_turn(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if not result.has_passed:
        return retries.after_agent_failure(job, result, tools.now, tools.backoff)
    if answer := read_answer(job.work.summary):
        return Decision(job, Passed(), (messages.answer(job, answer),))
    return retries.give_up(job, "The director passed the question on.")


def read_answer(message: str) -> str | None:
    """The director's decision. The message must begin with it and never escalate; in doubt, a human decides."""
    found = _ANSWER.fullmatch(message.strip())
    return (found[1].strip() or None) if found and not _ESCALATION.search(message) else None


async def remove_folder(job: JobRecord) -> None:
    shutil.rmtree(job.spec.checkout.folder, ignore_errors=True)


def on_end(runtime: Runtime, job: JobRecord) -> None:
    if not isinstance(job.state, Succeeded):
        raise_alert(runtime, question_alert(job.identifier, job.subject.report, job.id))


DIRECTOR = JobType(
    Lane.DIRECTOR,
    steps={Phase.PREPARE: Step(prepare), Phase.WORK: Step(consider, observe=agent_turn.remember_turn, end=after_turn)},
    clean_up=remove_folder,
    on_end=on_end,
    needs_slot=False,  # the agent that waits for it holds a slot, which may be the only one
)
