"""Where a job's work is."""

from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from supervisor.workspace.worktrees.worktree import Worktree


def worktree_of(job: JobRecord) -> Worktree | None:
    repository, state = job.spec.checkout.repository, job.worktree
    return Worktree(Path(repository), state.name, state.branch) if repository and state else None


def branch_of(job: JobRecord) -> str | None:
    """The branch of a card's own work, once it exists. A review or a landing has only a scratch worktree."""
    worktree, is_complete = worktree_of(job), bool(job.worktree and job.worktree.start)
    return worktree.branch if worktree and is_complete and not job.spec.subjects else None


def working_directory(job: JobRecord) -> Path:
    """The project's folder, or the same folder inside the job's worktree: a project may be a part of a repository."""
    folder, worktree = Path(job.spec.checkout.folder), worktree_of(job)
    return worktree.path / folder.relative_to(worktree.root) if worktree else folder
