"""Landing in a branch of the user's own repository."""

from pathlib import Path

from loopstate.lifecycle.record import BatchMember, JobRecord
from supervisor.foundation.text import one_line
from supervisor.loop.jobs.landing_methods.method import Merged, Refused, TargetMoved
from supervisor.loop.runtime import Runtime
from supervisor.workspace import repository
from supervisor.workspace.merging import landing
from supervisor.workspace.worktrees.worktree import Worktree


class Merge:
    moves_branch = True

    async def find_target(self, runtime: Runtime, job: JobRecord) -> str | None:
        return await repository.find_commit(
            Path(str(job.spec.checkout.repository)), f"refs/heads/{job.spec.landing.merge_ref}"
        )

    async def check_out(self, job: JobRecord, scratch: Worktree, target: str, *, has_scratch: bool = False) -> str:
        subject = job.subject
        assert subject.start
        assert subject.tip
        message = f"Merge {one_line(job.identifier)}: {one_line(job.spec.card.title, 60)}"
        env, earlier = await repository.identity_env(scratch.root), subject.earlier_starts
        return await landing.merge_for_landing(
            scratch,
            target,
            subject.start,
            subject.tip,
            message,
            env=env,
            earlier_starts=earlier,
            has_scratch=has_scratch,
        )

    async def is_obstructed(self, member: BatchMember) -> bool:
        """Whether the user's uncommitted changes would hold the card back, and with it any batch that it is in."""
        root, branch = Path(str(member.spec.checkout.repository)), str(member.spec.landing.merge_ref)
        return await landing.meets_users_edits(root, branch, member.start, member.head)

    async def land(self, runtime: Runtime, job: JobRecord) -> Merged | TargetMoved | Refused:
        root, merge_ref, scratch = job.spec.checkout.repository, job.spec.landing.merge_ref, job.worktree
        assert root
        assert merge_ref
        assert scratch
        move = (Path(root), merge_ref, str(scratch.start), str(scratch.head))
        if not await landing.move_target(*move):
            return TargetMoved()
        if scratch.head == scratch.start:
            return Merged(f"merged into {merge_ref}, which it did not change")
        notes = await landing.bring_submodules(*move)
        return Merged(" ".join([f"merged into {merge_ref}.", *notes]) if notes else "")

    async def may_have_landed(self, job: JobRecord) -> bool:
        """The supervisor may have died between moving the branch and storing that."""
        root, scratch = Path(str(job.spec.checkout.repository)), job.worktree
        if not (scratch and scratch.head and scratch.head != scratch.start and root.is_dir()):
            return False
        target = await repository.find_commit(root, f"refs/heads/{job.spec.landing.merge_ref}")
        return target is not None and await repository.is_ancestor(root, scratch.head, target)
