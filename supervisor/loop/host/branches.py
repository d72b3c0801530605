"""A delivered card's branch as it is now, which a person may have moved since the checks."""

from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Delivery
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import merge_branch, merge_target, project_of
from supervisor.workspace import history, repository
from supervisor.workspace.git import WorkspaceError, try_git


class BranchFault(Enum):
    GONE = auto()
    REWRITTEN = auto()  # it no longer has the commit that was accepted


async def follow_repository(config: Config, job: JobRecord) -> JobRecord:
    """The job with its project's present folder, if its repository has moved there. Nothing is stored."""
    checkout = job.spec.checkout
    if not checkout.repository or Path(checkout.repository, ".git").exists():
        return job
    with suppress(ConfigError, WorkspaceError):
        if project := project_of(config, job):
            folder = project.directory().resolve()
            if root := await repository.repository_root(folder):
                moved = replace(checkout, folder=str(folder), repository=str(root))
                return replace(job, spec=replace(job.spec, checkout=moved))
    return job


async def repair_worktree(job: JobRecord) -> None:
    """Tell git where the job's worktree is, after the repository has moved."""
    if (worktree := worktree_of(job)) and (worktree.path / ".git").is_file():
        await try_git(worktree.root, "worktree", "repair", str(worktree.path))


async def shown_range(config: Config, job: JobRecord) -> Delivery | None:
    """The commits that `diff` shows and `accept` takes: those that have landed, or else the branch as it stands."""
    worktree, known = worktree_of(job), job.accepted
    if not (worktree and job.worktree and job.worktree.start):
        return None
    if job.has_landed:
        return known
    start = (known and known.start) or job.worktree.start
    tip = await repository.find_commit(worktree.root, worktree.ref) or (known and known.tip) or job.worktree.head
    if known is None or tip is None:
        return Delivery(start, tip or worktree.ref)
    if same := next((each for each in (known, job.delivery) if each and each.tip == tip), None):
        return same
    with suppress(ConfigError, WorkspaceError):  # a diff that shows too much is safe
        root, branch = worktree.root, merge_branch(project_of(config, job)) or "HEAD"
        # What the branch took from the merge branch is not the card's, even if the merge branch has since lost it.
        taken = await history.lost_commit_under(root, branch, str(job.delivery and job.delivery.tip), tip)
        start = await history.start_after_move(root, start, tip, taken or await merge_target(config, job, root))
    return Delivery(start, tip)


async def branch_fault(job: JobRecord) -> BranchFault | None:
    """What has become of the branch, if that casts doubt on landing the accepted commits."""
    worktree, accepted = worktree_of(job), job.accepted
    with suppress(WorkspaceError):  # a landing says what is wrong with the repository
        if worktree and accepted and accepted.tip and worktree.root.is_dir():
            if (tip := await repository.find_commit(worktree.root, worktree.ref)) is None:
                return BranchFault.GONE
            if tip != accepted.tip and not await repository.is_ancestor(worktree.root, accepted.tip, tip):
                return BranchFault.REWRITTEN
    return None
