"""Running every inspector on a job's work. A new kind of warning is one file, and one entry in ``INSPECTORS``."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from loopstate.lifecycle.record import CardWarning, JobRecord
from supervisor.evidence.ignored_files import ignored_files
from supervisor.evidence.submission import Submission
from supervisor.evidence.unchanged_rework import unchanged_rework
from supervisor.workspace.patch import read_patch
from supervisor.workspace.repository import find_commit

INSPECTORS: tuple[Callable[[Submission], Iterable[CardWarning]], ...] = (unchanged_rework, ignored_files)


async def inspect_work(repository: Path, job: JobRecord) -> list[CardWarning]:
    """The warnings about the commit that the job's checks have passed on."""
    if not (job.worktree and (head := job.worktree.head)):
        return []
    # The commit that was sent back may have been amended away, and collected by git since.
    returned = job.work.returned_tip and await find_commit(repository, job.work.returned_tip)
    submission = Submission(
        await read_patch(repository, returned, head) if returned else None, job.worktree.ignored_files
    )
    return [replace(warning, commit=head) for inspector in INSPECTORS for warning in inspector(submission)]
