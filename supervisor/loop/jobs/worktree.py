"""A card's own worktree: making it ready, and telling the work from what set-up and checks leave in it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import JobRecord, WorktreeState
from supervisor.foundation.brief import card_file, remove_brief, write_brief
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.host.branches import repair_worktree
from supervisor.loop.host.paths import folder_to_write_in, worktree_of
from supervisor.loop.jobs import inspecting
from supervisor.loop.jobs.job_type import Tools
from supervisor.loop.runs.outcome import RunResult
from supervisor.workspace import history, repository
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.merging import stacking
from supervisor.workspace.merging.merge import Conflict
from supervisor.workspace.moving import move_checkout, undo_cut_off_move
from supervisor.workspace.worktrees import excluded
from supervisor.workspace.worktrees import worktree as worktrees
from supervisor.workspace.worktrees.worktree import Worktree

_HAS_CHANGED = "The work that this card builds on has changed."


async def was_deleted(job: JobRecord) -> bool:
    """Whether both the worktree and its branch are gone, which is how a user starts a card over."""
    worktree = worktree_of(job)
    if not (worktree and job.worktree and job.worktree.start) or worktree.path.exists():
        return False
    return await repository.find_commit(worktree.root, worktree.ref) is None


async def make_ready(tools: Tools, job: JobRecord) -> JobRecord:
    """Make the worktree, or reopen the one from an earlier job, and put the brief and the copied files in it."""
    worktree = worktree_of(job)
    if not (worktree and job.worktree):
        return job
    if job.worktree.start is None:
        job = await _bring_back_reverted(replace(job, worktree=await _make(job, worktree)), worktree)
    else:
        async with tools.worktree_lock:
            job = await _take_in_pushes(tools, await _reopen(job, worktree), worktree)
            job = await _restack(tools.config, job, worktree)
    assert job.worktree
    copied = await excluded.copy_files(worktree, job.recipe.copy)
    return job.with_worktree(copied=tuple(dict.fromkeys((*job.worktree.copied, *copied))))


async def put_aside(tools: Tools, job: JobRecord) -> None:
    """Remove the worktree if that loses nothing. Its branch stays."""
    if (worktree := worktree_of(job)) and worktree.path.is_dir() and not job.has_only_ignored_work:
        async with tools.worktree_lock:
            with suppress(WorkspaceError):
                await worktrees.remove(worktree, env=await git_variables(tools.config, job))


def move_brief(job: JobRecord) -> None:
    """Move the brief into the worktree. It was written before the claim, when there was none to put it in."""
    project, folder = Path(job.spec.checkout.folder), folder_to_write_in(job)
    with suppress(FileNotFoundError):
        write_brief(folder, job.identifier, (project / card_file(job.identifier)).read_text(encoding="utf-8"))
        remove_brief(project, job.identifier)


async def starting_commits(job: JobRecord, root: Path) -> tuple[tuple[str, ...], list[str]]:
    """The predecessors' commits that the base lacks, and all the commits that the card's work is to start from."""
    spec, base = job.spec, job.spec.checkout.base
    assert base
    unlanded = await stacking.unlanded(root, spec.predecessors, base)
    needs_base = spec.needs_base or len(unlanded) < len(spec.predecessors)
    return tuple(unlanded), [*unlanded, base] if needs_base else unlanded


async def _make(job: JobRecord, worktree: Worktree) -> WorktreeState:
    stacked_on, (first, *rest) = await starting_commits(job, worktree.root)
    start = await worktrees.create(worktree, first, rest, env=await repository.identity_env(worktree.root))
    return WorktreeState(worktree.name, start, stacked_on=stacked_on)


async def _bring_back_reverted(job: JobRecord, worktree: Worktree) -> JobRecord:
    """Give a card that was reverted its earlier work again, as new commits. Its agent resolves a conflict."""
    if not ((work := job.work.reverted) and job.worktree):
        return job
    start, env = str(job.worktree.start), await repository.identity_env(worktree.root)
    try:
        await stacking.reapply(worktree, start, str(work.start), str(work.tip), env=env)
        news = "This card's earlier work is on your branch again."
    except WorkspaceError:
        news = f"This card's earlier work no longer applies cleanly. It is: git diff {work.start} {work.tip}"
    return _with_message(job, news).with_work(reverted=None)


async def _reopen(job: JobRecord, worktree: Worktree) -> JobRecord:
    assert job.worktree
    start, base = job.worktree.start, job.spec.checkout.base
    await repair_worktree(job)
    if await worktrees.restore(worktree):
        job = job.with_worktree(is_set_up=False)
    await undo_cut_off_move(worktree.path)
    # A card with no commit of its own starts again from today's base, which may hold the fix.
    is_in_base = base and base != start and await repository.is_ancestor(worktree.root, worktree.ref, base)
    if base and is_in_base and not await history.has_work_of(worktree.root, worktree.ref, str(start), base):
        gently = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
        if (await move_checkout(worktree.path, base, "merge", *gently, base)).ok:
            job = job.with_worktree(start=base, is_set_up=False)
    return job


async def _take_in_pushes(tools: Tools, job: JobRecord, worktree: Worktree) -> JobRecord:
    """Build on whatever people have pushed to the card's pull request. Its agent resolves a conflict."""
    store = tools.runtime.store
    pull = store.pull_requests.get(job.id)
    if not (pull and pull.head and pull.has_others_commits):
        return job
    root, env, start = worktree.root, await git_variables(tools.config, job), job.worktree and job.worktree.start
    was_replayed = pull.pushed and await stacking.is_foreign(root, str(pull.pushed.start), pull.head, str(start))
    try:
        if not (was_replayed and pull.known_head):
            await stacking.take_in(worktree, pull.head, pull.known_head, env=env)
        elif pull.known_head != pull.head:  # a merge would bring the old start back
            tip = await repository.base_commit(root, worktree.ref)
            await stacking.reapply(worktree, tip, pull.known_head, pull.head, env=env)
    except Conflict as conflict:
        news = f"Someone has pushed to this card's pull request. Merge commit {pull.head} into your branch."
        return _with_message(job, f"{news} {conflict.message}")
    with store.change():
        store.pull_requests.update(pull, known_head=pull.head)
    return job.with_worktree(is_set_up=False)


def _with_message(job: JobRecord, message: str) -> JobRecord:
    return job.with_conversation(next_message="\n\n".join(filter(None, [job.conversation.next_message, message])))


async def _restack(config: Config, job: JobRecord, worktree: Worktree) -> JobRecord:
    """Bring a card up to date with predecessors that were reworked or squashed, or with where it is to land.

    Its agent resolves a conflict.
    """
    state, replay_onto = job.worktree, job.work.replay_onto
    if not (state and state.start and (job.spec.predecessors or replay_onto)):
        return job
    stacked_on, onto = ((), [replay_onto]) if replay_onto else await starting_commits(job, worktree.root)
    if not replay_onto and (stacked_on == state.stacked_on or await _was_taken_off(job, worktree, stacked_on)):
        return job
    # With no agent's turn ahead, uncommitted changes are a person's, and we would commit them.
    if job.work.is_done and await worktrees.is_dirty(worktree.path, await git_variables(config, job, *state.left_out)):
        raise MeerkatError(
            f"It must be brought up to date, but {worktree.path} has uncommitted changes. Commit or discard them."
        )
    job = job.with_worktree(stacked_on=stacked_on, is_set_up=False).with_work(replay_onto=None)
    try:
        start = await stacking.restack(worktree, state.start, onto, env=await repository.identity_env(worktree.root))
    except stacking.NeedsRebase as error:
        return _with_message(job, f"{_HAS_CHANGED} {error.message}")
    except Conflict as conflict:
        return _with_message(job, f"{_HAS_CHANGED} Merge commit {conflict.onto} into your branch. {conflict.message}")
    return job.with_worktree(start=start)


async def _was_taken_off(job: JobRecord, worktree: Worktree, commits: Sequence[str]) -> bool:
    """Whether the card once stood on these commits of its predecessors, and has been replayed on the base since."""
    if not job.worktree or job.worktree.stacked_on:
        return False
    starts = [each.start for each in job.earlier_deliveries if each.start]
    return not any([await history.commits(worktree.root, commit, *starts) for commit in commits])


# In the three ``note_`` functions, a worktree that is too broken to ask is reported by the next step,
# and the run's result is kept.


async def note_setup_files(tools: Tools, job: JobRecord, result: RunResult) -> JobRecord:
    """Undo set-up's changes to tracked files, and note its untracked ones, so that neither is ever committed."""
    with suppress(WorkspaceError):
        if (worktree := worktree_of(job)) and job.worktree and not job.worktree.has_work:
            env = await git_variables(tools.config, job)
            if result.has_passed:
                await excluded.undo_changes(worktree)
            found = await excluded.untracked(worktree, env=env)
            return job.with_worktree(setup_files=(*job.worktree.setup_files, *found))
    return job


async def note_check_files(tools: Tools, job: JobRecord, result: RunResult) -> JobRecord:
    """Note the untracked files that a check left, so that they are never committed."""
    job = await inspecting.note_build_output(tools.config, job, result.run.started_at)
    with suppress(WorkspaceError):
        if (worktree := worktree_of(job)) and job.worktree:
            # What our commit left out may be work, so it must not pass for a check's leavings and be deleted.
            env = await git_variables(tools.config, job, *job.worktree.left_out)
            found = await excluded.untracked(worktree, env=env)
            return job.with_worktree(check_files=(*job.worktree.check_files, *found))
    return job


async def note_work_files(tools: Tools, job: JobRecord, result: RunResult) -> JobRecord:
    """Note what the work wrote where git ignores it, and which of the checks' files it has made its own."""
    with suppress(WorkspaceError):
        if (worktree := worktree_of(job)) and (state := job.worktree):
            began, env = result.run.started_at, await git_variables(tools.config, job)
            # A snapshot that a failing check wrote is the agent's work once the agent has put it right.
            adopted = await excluded.changed_among(worktree, state.check_files, began)
            ignored = (*state.ignored_files, *await excluded.written_but_ignored(worktree, began, env=env))
            return job.with_worktree(
                check_files=tuple(path for path in state.check_files if path not in adopted),
                ignored_files=tuple(dict.fromkeys(path for path in ignored if path not in adopted)),
            )
    return job


async def git_variables(config: Config, job: JobRecord, *more: str) -> dict[str, str]:
    """The variables under which git has an identity to commit with, and ignores what must stay out of the branch."""
    worktree, state = worktree_of(job), job.worktree
    if not (worktree and state):
        return {}
    kept_out = (*state.copied, *state.setup_files, *state.check_files, *more)
    ignoring = await excluded.ignore_env(worktree, kept_out, config.state.ignore_rules(job.id))
    return await repository.identity_env(worktree.root) | ignoring
