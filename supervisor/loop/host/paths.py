"""Where a job's work is."""

from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.brief import has_links_on_way
from supervisor.foundation.errors import MeerkatError
from supervisor.workspace.worktrees.worktree import Worktree


def worktree_of(job: JobRecord) -> Worktree | None:
    repository, state = job.spec.checkout.repository, job.worktree
    return Worktree(Path(repository), state.name, state.branch) if repository and state else None


def branch_of(job: JobRecord) -> str | None:
    """The branch of a card's own work, once it exists. A job in a scratch worktree has none."""
    worktree, is_complete = worktree_of(job), bool(job.worktree and job.worktree.start)
    return worktree.branch if worktree and is_complete and not job.spec.subjects else None


def working_directory(job: JobRecord) -> Path:
    """The project's folder, or the same folder inside the job's worktree: a project may be a part of a repository."""
    folder, worktree = Path(job.spec.checkout.folder), worktree_of(job)
    return worktree.path / folder.relative_to(worktree.root) if worktree else folder


def folder_to_write_in(job: JobRecord) -> Path:
    """``working_directory``, unless a run has put a link in its way, which would lead out of the worktree."""
    folder, worktree = working_directory(job), worktree_of(job)
    if worktree and has_links_on_way(worktree.path, folder):
        raise MeerkatError(
            f"The project's folder {folder} has become a link. Put the folder back, then retry the card."
        )
    return folder
