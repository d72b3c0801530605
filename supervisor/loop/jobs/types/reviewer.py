"""The reviewer: an agent reads a delivery in a copy of its own, and its verdict is filed on the review card.

    claim → prepare → work → succeeded

``acceptance/decide.py`` creates the review card, and acts on the verdict.
"""

import codecs
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from loopstate.files import PRIVATE_FILE
from loopstate.lifecycle.record import JobRecord, JobSpec, Recipe
from loopstate.lifecycle.states import Lane, Phase
from loopstate.lifecycle.transitions import Passed, StepDone, StepRepeated
from loopstate.lifecycle.waits import MustWait, Wait, WaitCode
from supervisor.foundation.brief import card_dir, card_file, remove_brief, task_dir_name, write_brief
from supervisor.foundation.card import Card
from supervisor.foundation.text import one_line
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Status
from supervisor.loop.board_sync import messages
from supervisor.loop.board_sync.evidence_text import new_tests_remark, warning_lines
from supervisor.loop.board_sync.verdicts import read_verdict
from supervisor.loop.host.branches import follow_repository
from supervisor.loop.host.paths import folder_to_write_in
from supervisor.loop.jobs import agent_turn, notes, prompts, questions, retries, scratch
from supervisor.loop.jobs.claim import OUTAGE_PAUSE, claim_card
from supervisor.loop.jobs.job_type import Decision, JobType, Step, Tools
from supervisor.loop.jobs.target_watch import REVIEWER_IDENTITY
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import Access, RunSpec
from supervisor.sandbox.request import GitUse
from supervisor.workspace import repository
from supervisor.workspace.worktrees import review_copy

MAX_VERDICT_REQUESTS = 1
DIFF_FILE = "changes.diff"
LOOK_FOR = (
    "Anything that the card asks for and the diff does not do. Judge by the diff, not by the author's word.",
    "Tests or checks that were removed, skipped or weakened, and code that special-cases a test's input.",
    "Bugs, unhandled errors, and new behaviour that has no test.",
    "Changes that the card did not ask for, secrets, and stray files.",
)
VERDICT_RULE = (
    "Begin your final message with a line that is either VERDICT: APPROVE or VERDICT: REJECT, and nothing else. "
    "Write the verdict only there. After a rejection, say briefly what must be fixed; the author gets those words. "
    "Reject for faults, not for taste."
)


def job_under_review(card: Card, find_job: Callable[[str], JobRecord | None]) -> JobRecord:
    """The job whose delivery a review card is about."""
    job = find_job(card.review_of or "")
    if job and job.is_delivered and job.delivery and job.delivery.tip and job.spec.claim.round == card.review_round:
        return job
    reason = "It reviews work that is not here, so it is left to the supervisor that has the branch."
    raise MustWait(Wait.of(WaitCode.ELSEWHERE, reason))


def new_job(card_id: str, own: JobSpec, previous: JobRecord | None, reviewed: JobRecord) -> JobRecord:
    """The review has its own claim and agent, and otherwise the text and the checkout of the work under review."""
    about = reviewed.spec_about()
    spec = replace(
        about,
        card=replace(about.card, identifier=own.card.identifier, criteria=(*about.card.criteria, *own.card.criteria)),
        checkout=replace(about.checkout, recipe=Recipe(verify=reviewed.recipe.verify[: reviewed.work.checks_passed])),
        claim=own.claim,
        agent=replace(own.agent, model=None),
        subjects=(replace(about.subjects[0], warnings=tuple(warning_lines(reviewed.work))),),
    )
    return JobRecord.replacing(previous, card_id, Lane.REVIEWER, spec).with_work(new_tests=reviewed.work.new_tests)


async def prepare(tools: Tools, job: JobRecord) -> Decision:
    """Give the reviewer a repository of its own, so that nothing it does there reaches the branch."""
    try:
        job = await _with_news_from_board(tools, await follow_repository(tools.config, job))
    except BoardUnavailable as outage:
        return retries.wait(job, WaitCode.BOARD_UNAVAILABLE, outage.message, tools.now + OUTAGE_PAUSE)
    job, copy = scratch.name_scratch(job, f"{task_dir_name(job.identifier)}.reviewer")
    subject, project = job.subject, Path(job.spec.checkout.folder)
    assert subject.start
    assert subject.tip
    await review_copy.create_copy(copy, subject.tip)
    brief, folder = project / card_file(job.identifier), folder_to_write_in(job)
    write_brief(folder, job.identifier, brief.read_text(encoding="utf-8") if brief.exists() else "")
    remove_brief(project, job.identifier)
    await _write_diff(folder / card_dir(job.identifier) / DIFF_FILE, copy.root, subject.start, subject.tip)
    return Decision(job, StepDone(Phase.WORK))


async def _write_diff(path: Path, root: Path, start: str, tip: str) -> None:
    """Write it as UTF-8, since an agent's tools may refuse a file that is not."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    path.unlink(missing_ok=True)  # the work may have committed a link of this name
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE_FILE), "wb") as file:
        await repository.write_diff(root, start, tip, lambda chunk: file.write(decoder.decode(chunk).encode()))


async def review(tools: Tools, job: JobRecord) -> RunSpec:
    job = await notes.with_attachments(tools, job)
    return await agent_turn.agent_run(tools, job, prompt_for(job), Access(GitUse.HAS_COPY), variables=REVIEWER_IDENTITY)


def prompt_for(job: JobRecord) -> str:
    subject = job.subject
    checks = [f"This check passed on that commit: {check}" for check in job.recipe.verify]
    rules = [
        f"This folder is a copy of the author's commit, {subject.tip}. Nothing that you change here is kept.",
        f"The diff is in {card_dir(job.identifier) / DIFF_FILE}, or run `git diff {subject.start} HEAD`.",
        *(checks or ["The card has no check, so nothing has run this work."]),
        *new_tests_remark(job.work.new_tests),
        f"The author said: {one_line(subject.report, 4000) or 'nothing'}",
    ]
    warnings = [one_line(warning, 1000) for warning in subject.warnings]
    background = [
        prompts.listing("Look for:", LOOK_FOR),
        prompts.listing("Meerkat warns of these. See whether the card justifies each:", warnings),
        prompts.listing("This was said about the card, oldest first. See that the work follows it:", subject.feedback),
        VERDICT_RULE,
    ]
    return prompts.compose(job, "Meerkat asks you to review the work on a card", rules, background)


async def after_review(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if not result.has_passed:
        return retries.after_agent_failure(job, result, tools.now, tools.backoff)
    status = await agent_turn.card_status(tools, job)
    if status == Status.IN_REVIEW:  # a role's reviewer has filed its verdict itself
        return Decision(job, Passed())
    return agent_turn.release_if_set_aside(job, status) or file_verdict(job)


async def _with_news_from_board(tools: Tools, job: JobRecord) -> JobRecord:
    """Add what people have said about the card, and the criteria that it has gained since its agent began.

    The board takes no approval that leaves a criterion out.
    """
    if (card := await tools.connection.board.card(job.card_id)) is None:
        return job
    criteria = tuple(dict.fromkeys((*job.spec.card.criteria, *card.criteria)))
    subject = replace(job.subject, feedback=questions.feedback_in(await tools.connection.board.comments(card.id)))
    return replace(job, spec=replace(job.spec, card=replace(job.spec.card, criteria=criteria), subjects=(subject,)))


def file_verdict(job: JobRecord) -> Decision:
    """File the verdict in the reviewer's last message. If there is no clear one, ask once more."""
    if verdict := read_verdict(job.work.summary):
        return Decision(job, Passed(), (messages.review(job, verdict),))
    job = job.with_work(summary="")
    if job.tries.verdict_requests >= MAX_VERDICT_REQUESTS:
        return retries.give_up(job, "The reviewer gave no verdict.")
    job = job.with_tries(verdict_requests=job.tries.verdict_requests + 1)
    return Decision(job.with_conversation(next_message=f"You gave no verdict. {VERDICT_RULE}"), StepRepeated())


REVIEWER = JobType(
    Lane.REVIEWER,
    steps={
        Phase.CLAIM: Step(claim_card),
        Phase.PREPARE: Step(prepare),
        Phase.WORK: Step(review, observe=agent_turn.remember_turn, end=after_review),
    },
    clean_up=scratch.remove_scratch,
    warns_subject=True,
)
