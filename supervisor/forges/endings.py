"""Bringing a card in line with a pull request that was merged or closed. Each step is safe to repeat."""

from contextlib import suppress
from dataclasses import replace

from loopstate.forge_outbox import ForgeErrand, ForgeIntent
from loopstate.lifecycle.record import CardWarning, JobRecord
from loopstate.lifecycle.states import Delivery
from loopstate.lifecycle.transitions import CardEnded, PullRequestMerged, advance
from loopstate.pull_requests import PullRequest, PullState
from supervisor.forges import following
from supervisor.forges.connecting import Visit
from supervisor.foundation.card import Card
from supervisor.foundation.transport.actor import AUTOMATION
from supervisor.foundation.vocabulary import FINISHED_STATUSES, Status
from supervisor.loop.board_sync.messages import FOR_PEOPLE
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import forge_base
from supervisor.loop.host.remotes import fetch_base
from supervisor.loop.jobs.worktree import git_variables
from supervisor.loop.log import log
from supervisor.loop.runtime import Topic
from supervisor.workspace import kept, repository
from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.merging.merge_detection import has_gained, is_landed
from supervisor.workspace.remote import fetched_name


async def follow_ending(visit: Visit, pull: PullRequest) -> None:
    card, job = await visit.board.card(pull.key), visit.store.jobs.get(pull.key)
    if card and job and pull.pushed and not job.has_landed and await _is_stranded(visit, pull, pull.pushed):
        await _open_another(visit, pull, card)
        return
    if card and job and pull.pushed:
        is_over = await (_after_merge if pull.state == PullState.MERGED else _after_close)(visit, pull, card, job)
        visit.supervisor.connection.reread(card.id)
        if not is_over:
            return
    is_merged = (visit.store.pull_requests.get(pull.key) or pull).state == PullState.MERGED
    tidy = [ForgeIntent(ForgeErrand.DELETE_BRANCH, pull.project, pull.key)] if is_merged else []
    visit.update_pull(pull, *tidy, is_followed=False, fault=None, feedback=(), owes_reply=False)


async def _is_stranded(visit: Visit, pull: PullRequest, work: Delivery) -> bool:
    """Whether it was merged into the branch of a card whose own pull request had ended, and so leads nowhere."""
    found = visit.store.pull_requests.with_value("branch", pull.base) if pull.is_merged_into_card else []
    if not found or (below := await following.refresh(visit, found[0])).is_open:
        return False
    remote = visit.remotes.truth
    if not (head := await remote.fetch(pull.base)) or await following.was_merged_up_to(visit, below, head):
        return False
    return not await is_landed(
        remote.root, str(work.start), str(work.tip), await fetch_base(visit.config, visit.project)
    )


async def _open_another(visit: Visit, pull: PullRequest, card: Card) -> None:
    """Forget it, so that acceptance publishes the work again."""
    reason = f"{pull.url} was merged into a branch whose own pull request had ended, so this card gets another."
    await visit.board.comment_once(card.id, reason, f"{FOR_PEOPLE}:stranded:{pull.number}")
    visit.update_pull(pull, state=None, is_followed=False, fault=None, feedback=(), owes_reply=False)


async def _after_close(visit: Visit, pull: PullRequest, card: Card, job: JobRecord) -> bool:
    assert pull.pushed
    target, root = await fetch_base(visit.config, visit.project), visit.remotes.truth.root
    if await has_gained(root, str(pull.pushed.start), str(pull.pushed.tip), target):  # merged by hand, then closed
        return await _after_merge(
            visit, visit.update_pull(pull, state=PullState.MERGED, merge_commit=target), card, job
        )
    if pull.base != forge_base(visit.project) and not await visit.remotes.truth.head_of(pull.base):
        return True  # the forge closed it when its base was deleted, and the card gets another
    reason = f"Its pull request was closed: {pull.url}"
    if card.status not in FINISHED_STATUSES:
        await visit.board.comment_once(card.id, reason, f"{FOR_PEOPLE}:closed:{pull.number}")
        await visit.board.cancel(await visit.board.card(card.id) or card)
        log.info("cancelled", card=card.identifier, cause=reason)
    elif card.status == Status.DONE and job.is_delivered and not job.has_landed:
        with visit.store.change():
            return visit.store.jobs.save(advance(job, CardEnded(f"It is done, but not merged. {reason}"))) is not None
    return True


async def _after_merge(visit: Visit, pull: PullRequest, card: Card, job: JobRecord) -> bool:
    """Stop any round that is under way, and mark the work as landed. Acceptance then closes the card."""
    if card.status == Status.CANCELED or (card.status == Status.DONE and job.has_landed):
        return True
    if job.is_active:
        with visit.store.change():
            visit.store.jobs.revoke(job.id, "Its pull request was merged.")
    # Only a blocked card starts no round, and can still come back to review, from where it is closed.
    if card.status in (Status.AWAITING, Status.BACKLOG):
        card = await visit.board.move(card, Status.TODO, AUTOMATION)
    if card.status in (Status.TODO, Status.IN_PROGRESS):
        card = await visit.board.move(card, Status.BLOCKED, AUTOMATION, blocked_reason="external")
    if job.is_active or job.has_landed or visit.store.outbox.has(job.id):
        return False
    landed = await _as_merged(visit, pull, card, job)
    with visit.store.change():
        is_saved = visit.store.jobs.save(landed)
    if not is_saved and (now := visit.store.jobs.get(job.id)):  # acceptance has changed it, and no news would follow
        return await _after_merge(visit, pull, card, now)
    visit.supervisor.runtime.changes.publish(Topic.PULL_REQUEST, job.id)
    return False


async def _as_merged(visit: Visit, pull: PullRequest, card: Card, job: JobRecord) -> JobRecord:
    assert pull.pushed
    target, base = await fetch_base(visit.config, visit.project), forge_base(visit.project)
    if job.accepted != pull.pushed:
        job = job.with_work(checks_passed=len(job.recipe.verify), summary="", warnings=(), new_tests=None)
        job = (await _keep_unpushed(visit, pull, job)).with_worktree(head=pull.pushed.tip)
    claim = replace(job.spec.claim, mark=card.mark or "")
    job = replace(job, spec=replace(job.spec, claim=claim)).in_round(card.round, card.criteria)
    merged = Delivery(pull.pushed.start, pull.head)
    delivery = job.delivery if job.delivery and job.accepted == pull.pushed else pull.pushed
    merged_in, into = (pull.merge_commit or target, fetched_name(base)) if pull.base == base else (None, None)
    return advance(job, PullRequestMerged(delivery, None if merged == delivery else merged, merged_in, into))


async def _keep_unpushed(visit: Visit, pull: PullRequest, job: JobRecord) -> JobRecord:
    with suppress(WorkspaceError):  # the worktree and its branch stay in any case
        if (worktree := worktree_of(job)) and (worktree.path / ".git").is_file():
            commit = await kept.commit_of_files(worktree, await git_variables(visit.config, job))
            if not await repository.is_ancestor(worktree.root, commit, str(pull.head)):
                ref = await kept.keep_unpushed(worktree.root, job.identifier, commit)
                text = f"Its pull request was merged during a later round. That round's work is kept at {ref}."
                return job.with_warnings(CardWarning("unpushed_work", text))
    return job
