"""The worker: it takes a card from the claim to the delivery.

    claim → prepare → setup → work → commit → check → cross-check → delivered
                               ↑_______|________|      a refused commit or a failed check goes back to the agent

Only work that has touched a test has a cross-check.

``jobs/pool.py`` calls each step's functions, as ``WORKER`` at the end of this file lists them. After the delivery,
``acceptance/decide.py`` takes over.
"""

import socket
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio

from loopstate.alerts import Alert
from loopstate.ledger import Outcome
from loopstate.lifecycle.record import (
    AUTO_COMMITTED,
    LASTING,
    CardWarning,
    Conversation,
    JobRecord,
    JobSpec,
    Tries,
    Work,
    WorktreeState,
)
from loopstate.lifecycle.states import (
    Asked,
    Closed,
    Delivered,
    Delivery,
    Ending,
    Failed,
    Lane,
    Phase,
    Released,
    Return,
    ReviewState,
    Running,
    Unconfirmed,
)
from loopstate.lifecycle.transitions import (
    ChecksChangedFiles,
    MergedUnasked,
    QuestionAsked,
    StepDone,
    StepRepeated,
    WorkDelivered,
    WorkRefused,
)
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.text import one_line
from supervisor.foundation.vocabulary import Status
from supervisor.loop.alerts.raising import question_alert, raise_alert
from supervisor.loop.board_sync import messages
from supervisor.loop.host.branches import follow_repository
from supervisor.loop.host.environment import run_environment
from supervisor.loop.host.paths import branch_of, working_directory, worktree_of
from supervisor.loop.host.ports import with_ports
from supervisor.loop.host.secrets import secrets_to_hide
from supervisor.loop.jobs import (
    agent_turn,
    checked_commit,
    commands,
    confinement,
    cross_checks,
    flakes,
    inspecting,
    notes,
    questions,
    retries,
    target_watch,
)
from supervisor.loop.jobs import worktree as own_worktree
from supervisor.loop.jobs.claim import claim_card
from supervisor.loop.jobs.job_type import Decision, JobType, Step, Tools
from supervisor.loop.jobs.types import base_check
from supervisor.loop.jobs.worker_prompt import prompt_for
from supervisor.loop.limits.enforcement import after_blocked_card
from supervisor.loop.limits.resources import tells_of_disk_trouble
from supervisor.loop.log import log
from supervisor.loop.runs.outcome import RunResult
from supervisor.loop.runs.spec import Access, RunSpec
from supervisor.loop.runtime import Runtime, Topic
from supervisor.sandbox.request import GitUse
from supervisor.workspace import kept
from supervisor.workspace.folder import changed_since
from supervisor.workspace.worktrees import commit as commits
from supervisor.workspace.worktrees import worktree as worktrees

MOST_SWEPT = 200

SCRIPT_INTERRUPTED = CardWarning(
    "script_interrupted", "The script was interrupted, and was run again from its start on what it had done by then."
)
CHECKS_CHANGED_FILES = CardWarning(
    "checks_changed_files", "The checks changed tracked files. That was committed, and checked again."
)
CHECKS_KEEP_CHANGING = CardWarning(
    "checks_keep_changing_files", "The checks change tracked files each time. Their last changes are not committed."
)


def new_job(card_id: str, spec: JobSpec, previous: JobRecord | None) -> JobRecord:
    """A card that comes back goes on in its worktree and its conversation, and finished work is not done again."""
    job = JobRecord.replacing(previous, card_id, Lane.WORKER, spec)
    if previous is None or not _is_same_place(previous, spec):
        return job
    if isinstance(previous.state, Closed) and previous.state.ending == Ending.REVERTED:
        # Its old commits are in the base's history, where merging them again would change nothing.
        heard = previous.conversation.comments_read_until
        return job.with_work(reverted=None if spec.card.script else previous.accepted).with_conversation(
            comments_read_until=heard
        )
    # In the same round, the work is delivered again in place of its last delivery.
    last = [previous.delivery] if previous.delivery and previous.spec.claim.round != spec.claim.round else []
    job = replace(job, earlier_deliveries=(*previous.earlier_deliveries, *last))
    before, worktree, work = previous.spec, previous.worktree, previous.work
    purpose = getattr(previous.state, "purpose", None)
    # Rework is always a new round. In the same round, our delivery did not stay on the board.
    is_rework = previous.delivery is not None and before.claim.round != spec.claim.round and purpose != Return.RESTACK
    is_same_task = replace(before.card, identifier="") == replace(spec.card, identifier="")
    is_done = work.is_done and is_same_task and not is_rework
    old_recipe, recipe = before.checkout.recipe, spec.checkout.recipe
    conversation_id = previous.conversation.id if before.agent.kind == spec.agent.kind else None
    was_approved = getattr(previous.state, "verdict", None) == ReviewState.APPROVED
    has_read_card = bool(conversation_id) and previous.conversation.has_read_card
    return replace(
        job,
        worktree=worktree and replace(worktree, is_set_up=worktree.is_set_up and old_recipe.setup == recipe.setup),
        conversation=Conversation(
            conversation_id,
            has_read_card and is_same_task and old_recipe == recipe,
            # The check that failed may itself have been the mistake.
            previous.conversation.next_message if old_recipe.verify == recipe.verify else None,
            previous.conversation.comments_read_until,
        ),
        work=Work(
            work.summary,
            exit_code=work.exit_code,
            is_done=is_done,
            changed_folder=work.changed_folder and not is_rework,
            warnings=tuple(each for each in work.warnings if each.code in LASTING or (is_done and each.holds)),
            returned_tip=previous.delivery.tip if previous.delivery and is_rework else work.returned_tip,
            was_approved=was_approved if is_rework else work.was_approved,
            replay_onto=getattr(previous.state, "onto", None) or work.replay_onto,
            reverted=work.reverted,
            consent=None if is_rework or not is_same_task else work.consent,
        ),
        tries=Tries(rejections=0 if purpose == Return.BLOCK else previous.tries.rejections),
    )


def _is_same_place(previous: JobRecord, spec: JobSpec) -> bool:
    before, now = previous.spec.checkout, spec.checkout
    # A repository that has moved took its worktrees along.
    has_worktree = bool(before.repository and now.repository and previous.worktree and previous.worktree.start)
    return has_worktree or before.folder == now.folder


async def claim(tools: Tools, job: JobRecord) -> Decision:
    has_history = bool(job.conversation.id) or job.work.exit_code is not None or job.spec.claim.round > 1
    return await claim_card(tools, job, reads_comments=has_history)


async def prepare(tools: Tools, job: JobRecord) -> Decision:
    job = await follow_repository(tools.config, job)
    if job.spec.checkout.repository and not job.worktree:
        # The name is stored before the worktree is made, so that a second try finds the first one's remains.
        name = await worktrees.unused_name(Path(job.spec.checkout.repository), job.identifier)
        return Decision(replace(job, worktree=WorktreeState(name)), StepRepeated())
    if await own_worktree.was_deleted(job):
        return Decision(_afresh(job), StepRepeated())
    if _would_run_on_own_output(job):
        await own_worktree.put_aside(tools, job)
        afresh = replace(_afresh(job), tries=Tries(rejections=job.tries.rejections))
        return Decision(afresh.with_work(returned_tip=job.work.returned_tip), StepRepeated())
    job = await own_worktree.make_ready(tools, job)
    if _would_run_on_own_output(job):  # since its commits conflict with their new start
        return Decision(job, StepRepeated())
    if not (folder := working_directory(job)).is_dir():
        raise MeerkatError(f"The folder {folder} is missing. Bring it back, then retry the card.")
    if worktree_of(job):
        own_worktree.move_brief(job)
    tools.runtime.changes.publish(Topic.WORKTREE_READY, job.id)
    return Decision(with_ports(job, tools.runtime.store.jobs.active()), StepDone(Phase.SETUP))


def _afresh(job: JobRecord) -> JobRecord:
    """The job with no worktree and no conversation. It gets a new branch."""
    new = JobRecord.replacing(job, job.id, job.lane, job.spec)
    new = new.with_warnings(*(each for each in job.work.warnings if each.code in LASTING and not each.commit))
    return replace(new, claimed_version=job.claimed_version, earlier_deliveries=job.earlier_deliveries)


def _would_run_on_own_output(job: JobRecord) -> bool:
    """Whether a script is about to run again in the worktree from which it has delivered."""
    is_delivered = job.worktree and job.earlier_deliveries and job.worktree.head == job.earlier_deliveries[-1].tip
    return bool(job.spec.card.script and is_delivered and _has_work_ahead(job))


def _has_work_ahead(job: JobRecord) -> bool:
    return not job.work.is_done or bool(job.conversation.next_message)


async def set_up(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    return await commands.setup_run(tools.config, job) or _begin_work(job)


async def after_setup(_tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    """A set-up that fails blocks the card: no agent is paid to work in a broken worktree."""
    if result.has_passed:
        return _begin_work(job)
    return retries.give_up(job, retries.what_happened(result) + retries.about_sandbox(result), result.output)


def _begin_work(job: JobRecord) -> Decision:
    return Decision(job.with_worktree(is_set_up=True), StepDone(Phase.WORK if _has_work_ahead(job) else Phase.COMMIT))


async def work(tools: Tools, job: JobRecord) -> RunSpec:
    job = inspecting.forget_findings(job).with_work(is_done=False)
    job = await target_watch.note_target(tools.runtime, job.with_worktree(has_work=True))
    config, variables = tools.config, await own_worktree.git_variables(tools.config, job)
    if script := job.spec.card.script:
        return RunSpec(job, script, Access(GitUse.WORKS), config.loop.session_turn_timeout, script, variables=variables)
    questions.clear_question(job)
    job = await notes.with_comments(tools, job)
    return await agent_turn.agent_run(tools, job, prompt_for(job), Access(GitUse.WORKS), variables=variables)


async def observe_work(tools: Tools, job: JobRecord, result: RunResult) -> JobRecord:
    job = await agent_turn.remember_turn(tools, await own_worktree.note_work_files(tools, job, result), result)
    target = await target_watch.look_at_branch(tools.runtime, job)
    # Whether the card has a commit of its own is known only after the commit step, which a failed script never reaches.
    if target.has_some_work or (job.spec.card.script and result.run.outcome == Outcome.FAILED):
        job = await target_watch.warn_of_target(tools.runtime, job, target)
    if job.spec.card.script:
        was_interrupted = result.run.outcome in (Outcome.STOPPED, Outcome.LOST)
        return job.with_warnings(SCRIPT_INTERRUPTED) if was_interrupted else job
    if worktree_of(job) or job.work.changed_folder:
        return job
    has_changed = await anyio.to_thread.run_sync(changed_since, working_directory(job), result.run.started_at)
    return job.with_work(changed_folder=has_changed)


async def after_work(tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if not result.has_passed and job.spec.card.script:
        return refuse_work(job, retries.what_happened(result), result.output)
    if not result.has_passed:
        return retries.after_agent_failure(job, result, tools.now, tools.backoff)
    if not job.spec.card.script and (interrupted := await after_turn(tools, job)):
        return interrupted
    job = job.with_work(is_done=True).with_tries(outages=0).with_conversation(next_message=None)
    return Decision(job, StepDone(Phase.COMMIT))


async def after_turn(tools: Tools, job: JobRecord) -> Decision | None:
    """What comes before the checks: a card that was set aside, an unread note, or a question, which that may answer."""
    if job.spec.agent.shim:
        with suppress(MeerkatError):
            await questions.copy_boards_question(tools.connection.board, job)
    status = await agent_turn.card_status(tools, job)
    if released := agent_turn.release_if_set_aside(job, status):
        return released
    if status != Status.IN_REVIEW and (again := await notes.another_turn(tools, job)):
        return again
    if status != Status.IN_REVIEW and (question := questions.written_question(job)):
        question = tools.config.hiding(await secrets_to_hide(tools.config, job)).redact(question)
        return Decision(job, QuestionAsked(question), (messages.question(job, question),))
    return None


async def commit(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    """Commit whatever the agent or the script left uncommitted."""
    config, worktree = tools.config, worktree_of(job)
    if not (worktree and job.worktree and job.worktree.start):
        return _begin_checks(job)
    if problem := await confinement.unfinished_git(config, job):
        return refuse_work(job, problem)
    variables, copied = await own_worktree.git_variables(config, job), job.worktree.copied
    leftovers = await commits.prepare_commit(worktree, job.worktree.start, copied, env=variables)
    if leftovers.staged:
        env = run_environment(config, job, ssh_agent=True) | variables
        await commits.check_signing(worktree, env=env, timeout=min(commits.SIGNING_TIMEOUT, config.loop.check_timeout))
    job = job.with_warnings(*(CardWarning("note", each) for each in leftovers.notes))
    if leftovers.problem and tells_of_disk_trouble(leftovers.problem):
        raise MeerkatError(leftovers.problem)
    if leftovers.problem:
        return refuse_work(job, leftovers.problem)
    job, staged, problem = await inspecting.leave_out_unfit(config, job, worktree, is_any_staged=leftovers.staged)
    if problem:
        return refuse_work(job, problem)
    if not staged:
        return _begin_checks(job)
    if not (job.spec.card.script or _is_recheck(job)):
        job = job.with_work(swept=tuple(dict.fromkeys((*job.work.swept, *staged)))[:MOST_SWEPT])
    message = f"{one_line(job.spec.card.title, 72)}\n\nCard: {one_line(job.identifier)}"
    script = commits.commit_script(worktree, message, (*copied, *(job.worktree.left_out if job.worktree else ())))
    return commands.git_run(config, job, "git commit", script, variables)


async def after_commit(_tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if not result.has_passed:  # no base check has tried the hooks
        confined = " Its hooks ran in the sandbox, which hides the user's own files." if result.was_confined else ""
        return refuse_work(job, retries.what_happened(result) + confined, result.output)
    return _begin_checks(job if job.spec.card.script or _is_recheck(job) else job.with_warnings(AUTO_COMMITTED))


def _begin_checks(job: JobRecord) -> Decision:
    return commands.begin_checks(job.with_worktree(head=None))


async def check(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    """Inspect the work, run the checks one by one, and go on once all have passed."""
    if again := await notes.another_turn(tools, job):
        return again
    if job.work.checks_passed == 0:
        await confinement.sign_commits(tools.config, job)
        job = await checked_commit.note_commits(tools, job)
        if await checked_commit.found_nothing(job):
            return await _deliver(tools, job.with_work(found_nothing=True))
        if problem := await checked_commit.problem_with(job):
            return refuse_work(job, problem)
    if job.work.checks_passed == 0 or not job.work.inspected:  # an earlier version may have begun the checks
        failed_landing = tools.runtime.store.jobs.landing_that_returned(job)
        job, problem = await inspecting.inspect_work(tools.config, job, failed_landing)
        if problem:
            return refuse_work(job, problem)
    if run := commands.next_check(tools.config, job):
        return run
    worktree, head = worktree_of(job), job.worktree and job.worktree.head
    # What passed must be what we deliver, so a check that fixes files has its fixes committed and checked.
    if worktree and head and job.recipe.verify and await commits.differs_from(worktree, head):
        if not _is_recheck(job):
            return Decision(job.with_warnings(CHECKS_CHANGED_FILES), ChecksChangedFiles())
        job = job.with_warnings(CHECKS_KEEP_CHANGING)
    return Decision(job, StepDone(Phase.CROSS_CHECK)) if job.work.cross_checks else await _deliver(tools, job)


async def after_check(_tools: Tools, job: JobRecord, result: RunResult) -> Decision:
    if result.has_passed:  # then `check` runs again, for the next one
        return commands.check_passed(flakes.note_pass(job, result, "on this work"))
    return refuse_work(flakes.note_failure(job, result), retries.what_happened(result), result.output)


async def cross_check(tools: Tools, job: JobRecord) -> Decision | RunSpec:
    return await cross_checks.next_step(tools, job) if job.work.cross_checks else await _deliver(tools, job)


async def _deliver(tools: Tools, job: JobRecord) -> Decision:
    event: WorkDelivered | MergedUnasked = WorkDelivered(Delivery())
    if (worktree := worktree_of(job)) and job.worktree and (head := job.worktree.head):
        delivery = Delivery(job.worktree.start, head)
        target = await target_watch.look_at_target(tools.runtime, job, head)
        job = await target_watch.warn_of_target(tools.runtime, job, target)  # the checks run the card's code too
        job = job.with_warnings(*base_check.flakes_of(tools.runtime, job.spec.checkout))
        await kept.keep(worktree.root, job.identifier, head)
        event = MergedUnasked(delivery) if target.has_all_work else WorkDelivered(delivery)
    return Decision(job, event, (messages.delivery(job, socket.gethostname()),))


def refuse_work(job: JobRecord, what: str, output: str = "") -> Decision:
    """Tell the agent why its work is not good enough. Block the card after the last attempt, or if it is a script."""
    attempts = job.tries.attempts + 1
    job = job.with_tries(attempts=attempts).with_conversation(next_message=retries.with_output(what, output))
    if job.spec.card.script:
        return retries.give_up(job, what, output, blocked_reason="defect")
    if attempts >= retries.MAX_ATTEMPTS:
        what = f"{what} That was attempt {attempts} of {retries.MAX_ATTEMPTS}."
        return retries.give_up(job, what, output or job.work.summary, blocked_reason="defect")
    return Decision(job, WorkRefused())


def _is_recheck(job: JobRecord) -> bool:
    return isinstance(job.state, Running) and job.state.is_recheck


def on_end(runtime: Runtime, job: JobRecord) -> None:
    key = f"{job.id}:{job.spec.claim.mark}"
    match job.state:
        case Delivered() | Unconfirmed():
            runtime.store.holds.forget_failures(job.project)
        case Asked(question):
            raise_alert(runtime, question_alert(job.identifier, question, key))
        case Failed(reason):
            alert = Alert(f"blocked:{key}", "blocked", f"{job.identifier} is blocked. {reason}", job.identifier)
            raise_alert(runtime, alert, is_logged=True)
            after_blocked_card(runtime, job, reason)


def log_end(job: JobRecord) -> None:
    card = job.identifier
    match job.state:
        case Delivered() | Unconfirmed():
            checked = bool(job.recipe.verify)
            log.info("ready for review", card=card, status=Status.IN_REVIEW, branch=branch_of(job), checked=checked)
        case Asked():
            log.info("waits for an answer", card=card, status=Status.AWAITING)
        case Failed(reason):
            log.warning("blocked", card=card, status=Status.BLOCKED, cause=reason.partition("\n")[0])
        case Released(reason):
            log.info("released", card=card, cause=reason.partition("\n")[0])


WORKER = JobType(
    Lane.WORKER,
    steps={
        Phase.CLAIM: Step(claim),
        Phase.PREPARE: Step(prepare),
        Phase.SETUP: Step(set_up, observe=own_worktree.note_setup_files, end=after_setup),
        Phase.WORK: Step(work, observe=observe_work, end=after_work),
        Phase.COMMIT: Step(commit, after_commit),
        Phase.CHECK: Step(check, observe=own_worktree.note_check_files, end=after_check),
        Phase.CROSS_CHECK: Step(cross_check, cross_checks.after_run),
    },
    clean_up=cross_checks.remove_scratch,
    on_end=on_end,
    log_end=log_end,
    delivers=True,
)
