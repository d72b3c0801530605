"""Looking at a card that lands by a pull request, in the store and in its repository. The forge is not asked."""

from pathlib import Path

from loopstate.forge_outbox import ForgeErrand
from loopstate.lifecycle.record import JobRecord
from loopstate.pull_requests import PullRequest
from supervisor.foundation.projects import Project
from supervisor.loop.acceptance.observed import Observed, OnForge
from supervisor.loop.host.projects import forge_base
from supervisor.loop.host.remotes import fetch_base, works_from_fork
from supervisor.loop.runtime import Runtime
from supervisor.workspace import repository
from supervisor.workspace.merging.changes import changes
from supervisor.workspace.remote import fetched_name


async def observe_forge(runtime: Runtime, project: Project, seen: Observed) -> OnForge:
    job, pull, store, branch = seen.job, seen.pull, runtime.store, forge_base(project)
    root, work = Path(str(job.spec.checkout.repository)), job.accepted
    target = await repository.find_commit(root, fetched_name(branch)) or await fetch_base(runtime.config, project)
    unsent = store.forge_outbox.errands_of(job.id) & {ForgeErrand.PUBLISH, ForgeErrand.MERGE}
    base = await _base(runtime, project, seen) if seen.unlanded_predecessors else branch
    assert work
    start, tip = str(work.start), str(work.tip)
    has_foreign_start = base == branch and not await repository.only_joins(root, start, target)
    if pull and pull.is_open and pull.pushed == work:
        return OnForge(branch, target, base, bool(unsent), has_foreign_start)
    users = await repository.find_commit(root, f"refs/heads/{branch}")
    shared = users and await repository.fork_point(root, tip, users)
    published = [target, pull.head] if pull and pull.head else [target]
    return OnForge(
        branch,
        target,
        base,
        bool(unsent),
        has_foreign_start,
        has_users_commits=bool(shared) and not await repository.only_joins(root, str(shared), *published),
        lacks_others_commits=pull is not None and not await _may_replace_head(root, job, pull),
    )


async def _base(runtime: Runtime, project: Project, seen: Observed) -> str | None:
    """A card can stand on one open pull request, and only in the repository that has both branches."""
    before = runtime.store.pull_requests.get(seen.unlanded_predecessors[0].id)
    if not (before and before.is_open and before.pushed) or await works_from_fork(project):
        return None
    root, built_on = Path(str(seen.job.spec.checkout.repository)), seen.job.spec.predecessors
    is_pushed = len(built_on) == 1 and await repository.is_ancestor(root, built_on[0], str(before.pushed.tip))
    return before.branch if is_pushed and len(seen.unlanded_predecessors) == 1 else None


async def _may_replace_head(root: Path, job: JobRecord, pull: PullRequest) -> bool:
    """Whether a push would lose nobody's commits. A replay, which gives the work a new start, has kept them."""
    work = job.accepted
    assert work
    if not pull.head or await repository.is_ancestor(root, pull.head, str(work.tip)):
        return True
    was_replayed = pull.pushed is not None and work.start != pull.pushed.start and not job.spec.card.script
    return pull.head == pull.known_head and (was_replayed or not pull.has_others_commits)


async def standing_consent(job: JobRecord) -> str | None:
    """Whose acceptance holds for the delivery, having been given to the same changes on another start."""
    consent, work, root = job.work.consent, job.delivery, Path(str(job.spec.checkout.repository))
    if not (consent and work):
        return None
    before, now = [await changes(root, str(each.start), str(each.tip)) for each in (consent.work, work)]
    return consent.by if before == now else None
