"""Looking at a delivered card: on the board, and in its repository."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopstate.job import Job, Order, Recipe
from loopstate.queue import Queue
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.projects import Project, read_projects
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.vocabulary import DELIVERED_STATUSES, Status
from supervisor.loop.acceptance import Facts, Review
from supervisor.loop.context import Context
from supervisor.loop.orders import checked_commit
from supervisor.loop.workplace import worktree_of
from supervisor.workspace import repository
from supervisor.workspace.merging import landing, stacking


def landing_id(card_id: str) -> str:
    return f"land:{card_id}"


def landing_of(queue: Queue, job: Job) -> Job | None:
    """That of this delivery, and not one that an earlier round left."""
    landing = queue.job(landing_id(job.id))
    return landing if landing and landing.order.mark == job.order.mark else None


def project_of(config: Config, job: Job) -> Project | None:
    projects = read_projects(config.projects_file)
    folder = Path(job.order.folder)
    return projects.get(job.order.project) or next((each for each in projects.values() if each.is_at(folder)), None)


def merge_branch(project: Project | None) -> str | None:
    return (project.merge_ref or project.base_ref) if project else None


async def merge_target(config: Config, job: Job, root: Path) -> str:
    """The commit at which the branch that the job lands on now stands."""
    return await repository.base_commit(root, merge_branch(project_of(config, job)))


async def gather(context: Context, job: Job) -> Facts:
    board, queue = context.board, context.store.queue
    card = await board.card(job.id)
    facts = Facts(job, card, landing=landing_of(queue, job))
    if card is None:
        return facts
    facts = replace(facts, reviews=await reviews_of(board, card))
    if card.status not in DELIVERED_STATUSES:
        return facts
    before = [(predecessor, queue.job(predecessor.id)) for predecessor in await board.predecessor_cards(card.id)]
    unlanded = [each for each, its in before if each.status != Status.DONE or (its and its.is_delivered)]
    heads = {commit for each, its in before if (commit := checked_commit(each, its, job.order.repository))}
    is_settled = all(each.status in DELIVERED_STATUSES for each, _ in before)
    is_merged, was_squashed = await _look_at_git(context, job)
    return replace(
        facts,
        is_merged=is_merged,
        unlanded_predecessors=unlanded,
        holds_old_work=is_settled and not heads <= set(job.order.predecessors),
        was_squashed=is_settled and was_squashed,
        has_lost_branch=await _has_lost_branch(job),
    )


async def _has_lost_branch(job: Job) -> bool:
    with suppress(MeerkatError):  # a landing says what is wrong with the repository
        if (worktree := worktree_of(job)) and worktree.root.is_dir():
            return await repository.find_commit(worktree.root, worktree.ref) is None
    return False


async def landing_order(config: Config, job: Job, card: Card) -> Order:
    """With the project's commands as they are now, since one may have been added or mended after the delivery."""
    project, worktree, tip = project_of(config, job), worktree_of(job), job.tree.head if job.tree else None
    if worktree and job.accepted_by:
        # A human accepts the branch as it stands, with any commits of their own. An approval is of one commit.
        with suppress(MeerkatError):
            tip = await repository.find_commit(worktree.root, worktree.ref) or tip
    recipe = job.order.recipe
    if project:
        # A card's own checks stay those that were admitted, since the board may not be trusted with new ones.
        recipe = Recipe(project.setup, recipe.verify if card.verify else project.verify, project.copy)
    return replace(
        job.about(tip),
        recipe=recipe,
        accepted_by=job.accepted_by,
        merge_ref=merge_branch(project),
        opens_pull_request=bool(project and project.opens_pull_requests),
    )


async def changed_in_git(context: Context) -> set[str]:
    """The delivered cards whose merge branch has moved. No event tells of a merge that the user makes."""
    changed, targets = set(), {}
    for job in context.store.queue.delivered_on_branches():
        if worktree := worktree_of(job):
            with suppress(MeerkatError):
                if job.order.project not in targets:
                    targets[job.order.project] = await merge_target(context.config, job, worktree.root)
                known = context.merges_seen.get(job.id)
                if known is None or known[0][0] != targets[job.order.project]:
                    changed.add(job.id)
    return changed


async def reviews_of(board: BoardClient, card: Card) -> list[Review]:
    reviews = []
    # A board that does not know the filter answers with every card.
    found = [each for each in await board.cards(review_of=card.id) if each.review_of == card.id]
    for review in sorted(found, key=lambda each: (each.created_at, each.identifier)):
        is_wanted = review.review_round == card.round and review.status in DELIVERED_STATUSES
        latest = (await board.latest_report(review.id) if is_wanted else None) or {}
        is_met = not any(item.get("status") in ("partial", "not_met") for item in latest.get("acceptance") or ())
        reviews.append(Review(review, str(latest.get("conclusion") or ""), can_be_done=is_met))
    return reviews


async def _look_at_git(context: Context, job: Job) -> tuple[bool, bool]:
    """Whether the card's work is on the merge branch, and whether work that it builds on got there as other commits."""
    worktree, tree = worktree_of(job), job.tree
    if not (worktree and tree and tree.start and tree.head):
        return False, False
    root = worktree.root
    try:
        target = await merge_target(context.config, job, root)
        tip = await repository.find_commit(root, worktree.ref) or tree.head
        # Comparing by content is slow, and its answer changes only with these.
        known = context.merges_seen.get(job.id)
        if known and known[0] == (target, tip, tree.start):
            return known[1]
        has_work = bool(await repository.diff(root, tree.start, tip, stat=True))
        is_merged = has_work and await landing.is_landed(root, tree.start, tip, target)
        apart = [commit for commit in tree.stacked_on if not await repository.is_ancestor(root, commit, target)]
        answer = is_merged, len(await stacking.unlanded(root, apart, target)) < len(apart)
    except MeerkatError:
        return False, False  # a landing says what is wrong with the repository
    context.merges_seen[job.id] = (target, tip, tree.start), answer
    return answer
