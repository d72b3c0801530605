"""The commits that a worker's checks are about to run on: which they are, and whether they can be delivered at all."""

from loopstate.lifecycle.record import JobRecord
from supervisor.evidence.ignored_files import describe_ignored
from supervisor.evidence.left_out import LEFT_OUT
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.jobs import target_watch
from supervisor.loop.jobs.job_type import Tools
from supervisor.loop.jobs.worker_prompt import NOTHING_TO_CHANGE
from supervisor.workspace import history, repository
from supervisor.workspace.merging import stacking
from supervisor.workspace.worktrees import commit as commits


async def note_commits(tools: Tools, job: JobRecord) -> JobRecord:
    """Note the commits that are checked. The agent may have merged in, or rebased on, work that is not its own."""
    if not ((worktree := worktree_of(job)) and job.worktree and (start := job.worktree.start)):
        return job
    spec, root, head = job.spec, worktree.root, await commits.head(worktree)
    target = await target_watch.look_at_target(tools.runtime, job, head)
    known = [spec.checkout.base, *spec.predecessors] if spec.claim.round > 1 else []
    known += [] if target.has_some_work else [target.commit]
    # A commit that already has some of the card's work is no start, since that work would drop out of the diff.
    others = [other for other in known if other and other != start]
    if taken_in := [other for other in others if not await history.has_work_of(root, worktree.ref, start, other)]:
        start = await stacking.own_start(root, start, head, taken_in)
        if spec.claim.round > 1 and not await repository.only_joins(root, start, head):  # rebased off a lost start
            start = await history.start_after_move(root, start, head, taken_in[-1])
    return await target_watch.warn_of_target(tools.runtime, job.with_worktree(start=start, head=head), target)


async def found_nothing(job: JobRecord) -> bool:
    """Whether a card that recurs had nothing to change. What a script does in a plain folder cannot be told."""
    card, can_be_told = job.spec.card, job.worktree is not None or not job.spec.card.script
    has_left_out = job.worktree is not None and bool(job.worktree.left_out)
    is_first_try = job.spec.claim.round == 1 and not (job.tries.attempts or job.work.denied or has_left_out)
    has_said_so = bool(card.script) or NOTHING_TO_CHANGE in job.work.summary  # one that gave up changes nothing either
    return card.recurs and has_said_so and can_be_told and is_first_try and not await _has_changes(job)


async def problem_with(job: JobRecord) -> str | None:
    """Why the work is not worth checking, in words for its agent."""
    worktree, state = worktree_of(job), job.worktree
    if worktree and state and not await repository.fork_point(worktree.root, str(state.start), str(state.head)):
        return (
            f"{worktree.branch} has no history in common with the commit that it started from, so it cannot be merged. "
            f"Run `git reset --soft {state.start}`, see that nothing is staged for deletion by mistake, and commit."
        )
    return None if job.spec.card.script or await _has_changes(job) else _nothing_changed(job)


async def _has_changes(job: JobRecord) -> bool:
    if (worktree := worktree_of(job)) and job.worktree and job.worktree.start:
        return await commits.has_changes(worktree, job.worktree.start)
    return job.work.changed_folder


def _nothing_changed(job: JobRecord) -> str:
    denied = f" It was denied these tools: {', '.join(job.work.denied)}." if job.work.denied else ""
    ignored = f" {describe_ignored(job.worktree.ignored_files)}" if job.worktree and job.worktree.ignored_files else ""
    left_out = "".join(f" {each.text}" for each in job.work.warnings if each.code == LEFT_OUT)
    return f"The agent finished, but changed nothing.{denied}{ignored}{left_out}"
