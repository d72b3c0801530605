"""What a job starts from: the order that its card makes, and what it keeps of the last job. Pure."""

from dataclasses import replace

from loopstate.job import Job, Lane, Order, Phase, Recipe, Result, Return
from supervisor.foundation.card import Card
from supervisor.foundation.vocabulary import Status
from supervisor.loop.situation import Site


def order_for(card: Card, site: Site, *, kind: str, actor: str, mark: str) -> Order:
    return Order(
        identifier=card.identifier,
        project=card.project,
        folder=site.folder,
        repository=site.repository,
        base=site.base,
        recipe=replace(site.recipe, verify=card.verify or site.recipe.verify),
        title=card.title,
        description=card.description,
        criteria=card.criteria,
        kind=kind,
        model=card.model,
        is_pinned=bool(card.kind or card.model),
        script=card.script,
        actor=actor,
        mark=mark,
        round=card.round,
        card_version=card.version,
        takes_over=card.status == Status.IN_PROGRESS,
    )


def review_order(own: Order, reviewed: Job) -> Order:
    assert reviewed.tree
    claim = {
        name: getattr(own, name)
        for name in ("identifier", "kind", "actor", "mark", "round", "card_version", "takes_over")
    }
    return replace(
        reviewed.about(reviewed.tree.head),
        **claim,
        is_pinned=own.is_pinned,
        criteria=(*reviewed.order.criteria, *own.criteria),
        recipe=Recipe(verify=reviewed.order.recipe.verify[: reviewed.checks_passed]),
    )


def job_for(card: Card, order: Order, previous: Job | None) -> Job:
    """A card that comes back goes on in its worktree and its conversation, and finished work is not done again."""
    job = Job(card.id, Lane.WORKER, order, Phase.CLAIM)
    if previous is None:
        return job
    before, tree = previous.order, previous.tree
    # A repository that has moved took its worktrees along.
    if not ((before.repository and order.repository and tree and tree.start) or before.folder == order.folder):
        return job
    # Rework is always a new round. In the same round, our delivery did not stay on the board.
    is_rework = previous.result == Result.PASSED and before.round != order.round
    is_rework = is_rework and previous.returned_for != Return.RESTACK
    conversation = previous.conversation if before.kind == order.kind else None
    is_done = previous.work_is_done and not is_rework and _task_of(before) == _task_of(order)
    return replace(
        job,
        tree=tree and replace(tree, is_set_up=tree.is_set_up and before.recipe.setup == order.recipe.setup),
        conversation=conversation,
        knows_card=bool(conversation)
        and previous.knows_card
        and (_task_of(before), before.recipe) == (_task_of(order), order.recipe),
        heard_until=previous.heard_until,
        rejections=0 if previous.returned_for == Return.BLOCK else previous.rejections,
        # The check that failed may itself have been the mistake.
        feedback=previous.feedback if before.recipe.verify == order.recipe.verify else None,
        summary=previous.summary,
        work_exit_code=previous.work_exit_code,
        work_is_done=is_done,
        changed_folder=previous.changed_folder and not is_rework,
    )


def _task_of(order: Order) -> tuple[object, ...]:
    return order.title, order.description, order.criteria, order.script


def checked_commit(card: Card, job: Job | None, repository: str | None) -> str | None:
    """What a card in that repository builds on, if it comes after this one."""
    if (
        job
        and job.tree
        and job.result == Result.PASSED
        and (job.order.round, job.order.repository) == (card.round, repository)
    ):
        return job.tree.head
    return None
