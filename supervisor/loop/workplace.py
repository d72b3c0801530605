"""Where a job's work is."""

from pathlib import Path

from loopstate.job import Job, Lane
from supervisor.workspace.worktrees.worktree import Worktree


def worktree_of(job: Job) -> Worktree | None:
    repository, tree = job.order.repository, job.tree
    return Worktree(Path(repository), tree.name, tree.branch) if repository and tree else None


def branch_of(job: Job) -> str | None:
    worktree = worktree_of(job)
    return worktree.branch if worktree and job.tree and job.tree.start and job.lane == Lane.WORKER else None


def working_directory(job: Job) -> Path:
    """A project may be one folder of its repository."""
    folder, worktree = Path(job.order.folder), worktree_of(job)
    return worktree.path / folder.relative_to(worktree.root) if worktree else folder
