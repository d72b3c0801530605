"""Asking the forge how each pull request stands, and storing that. Acceptance decides what follows from it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from loopstate.forge_outbox import ForgeErrand, ForgeIntent
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Proposed
from loopstate.pull_requests import Ci, Feedback, PullRequest, PullState
from supervisor.forges import feedback, wording
from supervisor.forges.connecting import Visit
from supervisor.forges.forge import Checks, ForgeRefused, Pull, Review, Stance
from supervisor.foundation.vocabulary import Status
from supervisor.loop.host.paths import worktree_of
from supervisor.loop.host.projects import forge_base
from supervisor.loop.host.remotes import fetch_base
from supervisor.loop.jobs.worktree import git_variables
from supervisor.workspace import repository
from supervisor.workspace.merging import stacking
from supervisor.workspace.merging.merge import Conflict, conflicts_between
from supervisor.workspace.merging.merge_detection import is_wholly_landed
from supervisor.workspace.remote import fetched_name
from supervisor.workspace.worktrees.worktree import Worktree

CI_GRACE = 60  # at most, and no longer than one poll. The first check may pass before the others have begun
POLLS_WITHOUT_CI = 5
CI_DEADLINE = 6 * 3600

_conflicts: dict[str, tuple[str, str, tuple[str, ...]]] = {}  # by card: a head, a target, and where they conflict


async def set_aside_if_elsewhere(visit: Visit, pull: PullRequest) -> None:
    """Once the remotes name another repository, the stored number is that of a stranger's pull request."""
    if pull.repository in (0, visit.repository_id):
        return
    card = await visit.board.card(pull.key)
    if pull.is_open and card and card.status != Status.CANCELED:
        remedy = f"meerkat cancel {card.identifier} && meerkat retry {card.identifier}"
        visit.elsewhere.add(pull.key)
        visit.refusals[pull.key] = ForgeRefused(
            f"{pull.url} is not in {visit.address.repository}, which the project's remotes now name. "
            f"Put those back, or open a new pull request: {remedy}",
            remedy=remedy,
        )
    else:
        with visit.store.change():
            visit.store.pull_requests.save(PullRequest(pull.key, pull.project, is_followed=False))


async def poll(visit: Visit, pulls: Sequence[PullRequest]) -> None:
    opened = [each for each in pulls if each.is_open]
    found = {each.number: each for each in await visit.forge.pulls([each.number for each in opened])} if opened else {}
    for pull in opened:
        if not (seen := found.get(pull.number)):
            visit.update_pull(pull, state=PullState.CLOSED)  # it was deleted
            continue
        pull = await note(visit, pull, seen)
        if pull.is_open and pull.head == seen.head:  # a forge may take a moment to hear of a push
            with visit.alone(pull.key):
                await _look_closer(visit, pull)


async def refresh(visit: Visit, pull: PullRequest) -> PullRequest:
    """The pull request as it stands at this moment."""
    for seen in await visit.forge.pulls([pull.number]) if pull.is_open else ():
        return await note(visit, pull, seen)
    return pull


async def note(visit: Visit, pull: PullRequest, seen: Pull) -> PullRequest:
    if seen.head != pull.head:
        head = await visit.remotes.own.fetch(pull.branch) or pull.head
        if seen.state == PullState.MERGED:  # whatever has been pushed since was not merged
            head = await repository.find_commit(visit.remotes.own.root, seen.head) or head
        pull = note_head(visit, pull, head)
    return visit.update_pull(pull, state=seen.state, base=seen.base, url=seen.url, merge_commit=seen.merge_commit)


def note_head(visit: Visit, pull: PullRequest, head: str | None) -> PullRequest:
    """Whatever was known of the earlier head is dropped."""
    if head == pull.head:
        return pull
    unknown = {
        "ci": Ci.NONE,
        "is_ci_late": False,
        "has_conflict": False,
        "feedback": (),
        "refusal": None,
        "refusals": 0,
    }
    is_others = head not in (None, pull.known_head)
    return visit.update_pull(
        pull, head=head, head_seen_at=visit.now, has_others_commits=pull.has_others_commits or is_others, **unknown
    )


async def was_merged_up_to(visit: Visit, pull: PullRequest, commit: str) -> bool:
    """Whether the merge took all changes up to that commit of its branch. A forge may move a merged head further."""
    root, targets = visit.remotes.truth.root, [await fetch_base(visit.config, visit.project)]
    if pull.is_merged_into_card and pull.merge_commit and await repository.find_commit(root, pull.merge_commit):
        targets.append(pull.merge_commit)
    return any([await is_wholly_landed(root, commit, target) for target in targets])


def judge_ci(reported: Ci, age: float, interval: float) -> tuple[Ci, bool]:
    """The state to go by, and whether it is late. ``age`` is the time since the push."""
    if reported == Ci.PASSED and age < min(CI_GRACE, interval):
        return Ci.PENDING, False
    deadline = {Ci.NONE: POLLS_WITHOUT_CI * interval, Ci.PENDING: CI_DEADLINE}.get(reported)
    return reported, deadline is not None and age > deadline


async def _look_closer(visit: Visit, pull: PullRequest) -> None:
    card, job, head = await visit.board.card(pull.key), visit.store.jobs.get(pull.key), str(pull.head)
    if card is None or card.status == Status.CANCELED:
        visit.update_pull(pull, ForgeIntent(ForgeErrand.CLOSE, pull.project, pull.key))
        return
    if card.status == Status.BLOCKED and pull.owes_reply:
        content = {"key": f"blocked:{card.round}", "body": wording.REPLY_WHEN_BLOCKED}
        pull = visit.update_pull(
            pull, ForgeIntent(ForgeErrand.REPLY, pull.project, pull.key, content), owes_reply=False
        )
    checks = await visit.forge.checks(head)
    ci, is_late = judge_ci(checks.state, visit.now - pull.head_seen_at, visit.config.loop.forge_interval)
    reviews = await _writers_reviews(visit, pull)
    commands = [each for each in await visit.forge.comments(pull.number) if feedback.is_command(each.body)]
    found = list(feedback.from_people(reviews, [each for each in commands if await visit.is_writer(each.author)]))
    found += await _from_ci(visit, pull, checks)
    conflict = await _conflict(visit, pull) if job else []
    if job and pull.head != pull.known_head:
        await _take_in(visit, pull, job)
    pull = visit.store.pull_requests.get(pull.key) or pull  # acceptance may have handled some meanwhile
    has_news = (ci, len(reviews)) != (pull.ci, pull.review_count)
    visit.update_pull(
        pull,
        ci=ci,
        is_ci_late=is_late,
        has_conflict=bool(conflict),
        feedback=tuple(each for each in (*conflict, *found) if each.key not in pull.handled),
        review_count=len(reviews),
        objectors=feedback.objectors(reviews),
        refusal=None if has_news or (pull.refusal and pull.refusal.retry_at <= visit.now) else pull.refusal,
    )


async def _writers_reviews(visit: Visit, pull: PullRequest) -> list[Review]:
    """Gitea files a reply under the review that it answers, so each comment's own author counts."""
    kept = []
    for review in await visit.forge.reviews(pull.number):
        comments = tuple([each for each in review.comments if await visit.is_writer(each.author)])
        if await visit.is_writer(review.author):
            kept.append(replace(review, comments=comments))
        elif comments:
            kept.append(Review(review.id, "", Stance.COMMENTS, "", comments))
    return kept


async def _from_ci(visit: Visit, pull: PullRequest, checks: Checks) -> list[Feedback]:
    key = feedback.ci_key(head := str(pull.head))
    if checks.state != Ci.FAILED or key in pull.handled:
        return []
    if known := [each for each in pull.feedback if each.key == key]:
        return known
    logs = {name: visit.config.redact(log) for name, log in (await visit.forge.failed_logs(head)).items()}
    return [feedback.from_ci(head, checks, logs)]


async def _conflict(visit: Visit, pull: PullRequest) -> list[Feedback]:
    """Git decides this, since a forge's own word may be stale. A stacked one waits until its predecessor has merged."""
    base, root, head = forge_base(visit.project), visit.remotes.truth.root, str(pull.head)
    if pull.base != base or not (target := await repository.find_commit(root, fetched_name(base))):
        return []
    if _conflicts.get(pull.key, ())[:2] != (head, target):
        scratch = Worktree(root, f"{head[:12]}.conflicts")
        _conflicts[pull.key] = (
            head,
            target,
            await conflicts_between(scratch, head, target, await repository.identity_env(root)),
        )
    paths = _conflicts[pull.key][2]
    return [feedback.from_conflict(head, base, fetched_name(base), paths)] if paths else []


async def _take_in(visit: Visit, pull: PullRequest, job: JobRecord) -> None:
    """Move the card's branch to what someone has pushed, so that `diff` shows it and `accept` takes it."""
    async with visit.supervisor.worktree_lock:
        now, worktree = visit.store.jobs.get(job.id), worktree_of(job)
        if not (now and isinstance(now.state, Proposed) and worktree):
            return  # its next round takes them in
        if await repository.find_commit(worktree.root, worktree.ref) in (pull.known_head, pull.head):
            with suppress(Conflict):
                env = await git_variables(visit.config, job)
                await stacking.take_in(worktree, str(pull.head), pull.known_head, env=env)
                visit.update_pull(pull, known_head=pull.head)
