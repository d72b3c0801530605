"""Landing in the remote's branch, never by force. The user's checkout and own branches stay as they are."""

from pathlib import Path

from loopstate.lifecycle.record import BatchMember, JobRecord
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.projects import Project
from supervisor.loop.host.projects import forge_base, project_of
from supervisor.loop.host.remotes import fetch_base, remotes_of
from supervisor.loop.jobs.landing_methods.merge import Merge
from supervisor.loop.jobs.landing_methods.method import Merged, Refused, TargetMoved
from supervisor.loop.runtime import Runtime, Topic
from supervisor.workspace import repository
from supervisor.workspace.git import git
from supervisor.workspace.remote import NoLogin, RemoteError

PUSHING = "refs/meerkat/pushing"  # has a commit from just before its push until we know that the push has failed


class Push(Merge):
    async def find_target(self, runtime: Runtime, job: JobRecord) -> str:
        return await fetch_base(runtime.config, _project(runtime, job))

    async def is_obstructed(self, member: BatchMember) -> bool:
        return False

    async def land(self, runtime: Runtime, job: JobRecord) -> Merged | TargetMoved | Refused:
        project, root, scratch = _project(runtime, job), Path(str(job.spec.checkout.repository)), job.worktree
        assert scratch
        remote, branch, head = (await remotes_of(runtime.config, project)).truth, forge_base(project), str(scratch.head)
        if head == scratch.start:
            return Merged(f"merged into {remote.name}/{branch}, which it did not change")
        target, refusal = await self.find_target(runtime, job), None
        if target == scratch.start:
            await git(root, "update-ref", PUSHING, head)
            try:
                await remote.push(head, branch)
            except RemoteError as error:
                refusal = error
            target = await self.find_target(runtime, job)  # even a push that has failed may have arrived
        if await repository.is_ancestor(root, head, target):
            runtime.changes.publish(Topic.REMOTE_MOVED)
            return Merged(f"pushed to {remote.name}/{branch}. Your own {branch} has it after a git pull.")
        await git(root, "update-ref", "-d", PUSHING)
        if isinstance(refusal, NoLogin):
            raise refusal
        if refusal and target == scratch.start:
            advice = f"If {branch} is protected, land by pull request: meerkat project set {project.name} --land forge"
            return Refused(RemoteError(f"{refusal.message} {advice}", remedy=f"meerkat accept {job.identifier}"))
        return TargetMoved()

    async def may_have_landed(self, job: JobRecord) -> bool:
        root, head = Path(str(job.spec.checkout.repository)), job.worktree and job.worktree.head
        return root.is_dir() and head is not None and await repository.find_commit(root, PUSHING) == head


def _project(runtime: Runtime, job: JobRecord) -> Project:
    if project := project_of(runtime.config, job):
        return project
    raise ConfigError(f"Project {job.project} is no longer registered. Run: meerkat project add FOLDER")
