"""The jobs that work beside a card's own worktree: a trial of the base, a review, a landing, the director."""

import shlex
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.files import write_atomic
from loopstate.job import Job, Lane, Phase, Tree
from supervisor.foundation.brief import card_dir, card_file, remove_brief, task_dir_name, write_brief
from supervisor.foundation.text import one_line
from supervisor.loop import policy
from supervisor.loop.context import Context
from supervisor.loop.policy import Decision
from supervisor.loop.ports import free_block
from supervisor.loop.prompt import DIFF_FILE
from supervisor.loop.workplace import working_directory, worktree_of
from supervisor.workspace import repository
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.merging import landing
from supervisor.workspace.worktrees import excluded, review_copy
from supervisor.workspace.worktrees import worktree as worktrees
from supervisor.workspace.worktrees.worktree import Worktree

REFUSAL_PAUSE = 4


async def prepare_scratch(context: Context, job: Job) -> Decision:
    order = job.order
    if job.lane == Lane.DIRECTOR:
        Path(order.folder).mkdir(parents=True, exist_ok=True)
        return Decision(replace(job, phase=Phase.WORK))
    if not order.repository or (job.lane == Lane.LANDING and not order.work_tip):
        return policy.succeed(job)  # work in a plain folder is where it belongs already
    name = order.identifier if job.lane == Lane.TRIAL else f"{task_dir_name(order.identifier)}.{job.lane}"
    scratch = Worktree(Path(order.repository), name)
    job = replace(job, tree=Tree(name))
    if job.lane == Lane.REVIEWER:
        return await _prepare_review(job, scratch)
    try:
        tree = await (_prepare_landing if job.lane == Lane.LANDING else _prepare_trial)(job, scratch)
    except landing.Conflict as conflict:
        return policy.fail_landing(job, f"It conflicts with {order.merge_ref} in {', '.join(conflict.paths)}.")
    await excluded.copy_files(scratch, order.recipe.copy)
    port = job.first_port or free_block([other.first_port for other in context.store.queue.active()])
    return Decision(replace(job, tree=tree, phase=Phase.SETUP, first_port=port))


async def _prepare_trial(job: Job, scratch: Worktree) -> Tree:
    assert job.order.base
    await worktrees.create_scratch(scratch, job.order.base)
    return Tree(scratch.name, start=job.order.base)


async def _prepare_review(job: Job, scratch: Worktree) -> Decision:
    """The reviewer gets a repository of its own, so nothing that it does there reaches the branch."""
    order, folder = job.order, working_directory(job)
    assert order.work_start
    assert order.work_tip
    await review_copy.create_copy(scratch, order.work_tip)
    brief = Path(order.folder) / card_file(order.identifier)
    write_brief(folder, order.identifier, brief.read_text(encoding="utf-8") if brief.exists() else "")
    remove_brief(Path(order.folder), order.identifier)
    patch = await repository.diff(scratch.root, order.work_start, order.work_tip)
    write_atomic(folder / card_dir(order.identifier) / DIFF_FILE, patch, durable=False)
    return Decision(replace(job, phase=Phase.WORK))


async def _prepare_landing(job: Job, scratch: Worktree) -> Tree:
    """``start`` is the merge branch as we found it, and ``head`` is what it will become."""
    order, root = job.order, scratch.root
    assert order.work_start
    assert order.work_tip
    target = await repository.find_commit(root, f"refs/heads/{order.merge_ref}") if order.merge_ref else None
    if target is None:
        raise WorkspaceError(
            f"Project {order.project} has no branch to merge into. "
            f"Name one with: meerkat project set {order.project} --merge-ref BRANCH"
        )
    if order.opens_pull_request:
        await worktrees.create_scratch(scratch, order.work_tip)
        return Tree(scratch.name, start=target, head=order.work_tip)
    message = f"Merge {one_line(order.identifier)}: {one_line(order.title, 60)}"
    env = await repository.identity_env(root)
    merged = await landing.merge_for_landing(scratch, target, order.work_start, order.work_tip, message, env=env)
    return Tree(scratch.name, start=target, head=merged)


async def move_merge_branch(job: Job) -> Decision:
    """The checks have passed on exactly the commit that the branch moves to."""
    order, tree = job.order, job.tree
    assert order.repository
    assert order.merge_ref
    assert tree
    move = (Path(order.repository), order.merge_ref, str(tree.start), str(tree.head))
    try:
        has_moved = await landing.move_target(*move)
    except WorkspaceError as refusal:
        return policy.park(job, refusal.message, time.time() + REFUSAL_PAUSE)
    if not has_moved:
        return Decision(replace(job, phase=Phase.PREPARE))
    if notes := await landing.bring_submodules(*move):
        job = replace(job, summary=" ".join([f"merged into {order.merge_ref}.", *notes]))
    return policy.succeed(job)


def pull_request_script(job: Job) -> str:
    order, quote = job.order, shlex.quote
    branch, body = quote(str(order.work_branch)), f"{order.description}\n\n{order.work_report}".strip()
    create = ["gh", "pr", "create", f"--head={order.work_branch}", f"--base={order.merge_ref}"]
    refspec, users_git = f"{order.work_tip}:refs/heads/{branch}", f"git -C {quote(str(order.repository))}"
    only_checking = "--quiet --dry-run --no-verify --recurse-submodules=check"
    return "\n".join(
        [
            "set -e",
            # Nobody could check out a pin that was never pushed, and only the user's submodules know what was.
            f"! git cat-file -e HEAD:.gitmodules 2>/dev/null || {users_git} push {only_checking} origin {refspec}",
            f"git push origin {refspec}",
            # Asked first, so that a second try opens no second one.
            f"url=$(gh pr list --head={branch} --state=open --json url --jq '.[].url')",
            '[ -n "$url" ] && echo "$url" && exit',
            f"printf '%s\\n' {quote(body)} | {shlex.join([*create, f'--title={one_line(order.title)}'])} --body-file -",
        ]
    )


async def clear_scratch(job: Job) -> None:
    if job.lane == Lane.DIRECTOR:
        shutil.rmtree(job.order.folder, ignore_errors=True)
    elif job.lane != Lane.WORKER and (worktree := worktree_of(job)):
        with suppress(WorkspaceError):
            await worktrees.discard_scratch(worktree)
