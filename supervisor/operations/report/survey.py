"""Which cards belong in a report, and in which of its groups."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from loopstate.job import Job, Lane, Result
from loopstate.store import Store
from supervisor.foundation.card import META_MARK, Card
from supervisor.foundation.config import Config
from supervisor.foundation.transport.client import PAGE_SIZE, BoardClient
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.vocabulary import Status
from supervisor.loop.deliveries import landing_id
from supervisor.loop.limits import Limits, describe_hold
from supervisor.loop.questions import written_question
from supervisor.operations.waiting import lands_unaided


class Group(StrEnum):
    """In the report's order."""

    QUESTION = "question"
    BLOCKED = "blocked"
    REVIEW = "review"
    DONE = "done"
    UNFINISHED = "unfinished"
    CANCELLED = "cancelled"
    WAITING = "waiting"


NEEDS_USER = (Group.QUESTION, Group.BLOCKED, Group.REVIEW)

# The statuses that are listed, each with the group whose count falls short if its list is cut.
_OPEN = {
    Status.AWAITING: Group.QUESTION,
    Status.BLOCKED: Group.BLOCKED,
    Status.IN_REVIEW: Group.REVIEW,
    Status.IN_PROGRESS: Group.WAITING,
    Status.TODO: Group.WAITING,
}
_GROUP_BY_STATUS: dict[str, Group] = {
    Status.AWAITING: Group.QUESTION,
    Status.BLOCKED: Group.BLOCKED,
    Status.DONE: Group.DONE,
    Status.CANCELED: Group.CANCELLED,
}


@dataclass(frozen=True)
class Survey:
    groups: dict[Group, list[Card]]
    reviews: list[Card] = field(default_factory=list)
    undercounted: set[Group] = field(default_factory=set)  # the board may have more of these


async def survey_board(config: Config, store: Store, board: BoardClient, since: float) -> Survey:
    """Reads one page of each open status, and as many other cards that ran, so that no board makes it slow."""
    ran = store.ledger.cards_run_since(since)
    pages = {status: await _first_page(board, status) for status in _OPEN}
    cards = {card.id: card for page in pages.values() for card in page}
    rest = [card_id for card_id in ran if card_id not in cards]
    cards |= {card_id: card for card_id in rest[:PAGE_SIZE] if (card := await board.card(card_id))}
    survey = _survey(config, store, cards.values(), set(ran))
    survey.undercounted.update(_OPEN[status] for status, page in pages.items() if len(page) >= PAGE_SIZE)
    if len(rest) > PAGE_SIZE:
        survey.undercounted.update(group for group in (Group.DONE, Group.CANCELLED) if survey.groups[group])
    return survey


async def _first_page(board: BoardClient, status: Status) -> list[Card]:
    tasks = (await board.get("/tasks", status=str(status), limit=PAGE_SIZE)).get("tasks")
    if not isinstance(tasks, list):
        raise BoardUnavailable(f"The board at {board.address.url} answered without its list of tasks.")
    return [Card.from_wire(task) for task in tasks]


def survey_records(config: Config, store: Store, since: float) -> Survey:
    """For when the board is out of reach: the cards as we last left them."""
    queue, ran = store.queue, set(store.ledger.cards_run_since(since))
    jobs = {job.id: job for job in (*filter(None, map(queue.job, ran)), *queue.active(), *queue.delivered())}
    cards = [_as_recorded(job, queue.job(landing_id(job.id))) for job in jobs.values() if job.lane == Lane.WORKER]
    return _survey(config, store, cards, ran)


def notable_holds(config: Config, store: Store, now: float) -> list[str]:
    """To be outside HOURS in the morning is no news."""
    return [describe_hold(hold, now) for hold in Limits(config.loop, store, now).holds if hold.cause != "hours"]


def _as_recorded(job: Job, landing: Job | None) -> Card:
    status: str = "unknown"
    if job.is_active:
        status = Status.IN_PROGRESS
    elif job.result == Result.ASKED:
        status = Status.AWAITING
    elif job.result == Result.FAILED:
        status = Status.BLOCKED
    elif job.is_delivered:
        status = Status.IN_REVIEW
    elif landing and landing.result == Result.PASSED:
        status = Status.DONE
    order = job.order
    fields = (order.identifier, order.project, order.title)
    return Card(job.id, *fields, status=status, acceptance_mode="human", meta={META_MARK: order.mark})


def _survey(config: Config, store: Store, cards: Iterable[Card], ran: set[str]) -> Survey:
    survey = Survey({group: [] for group in Group})
    running = filter(None, (store.queue.job(run.job_id) for run in store.ledger.open_runs()))
    asking = {job.id for job in running if job.lane == Lane.WORKER and written_question(job)}
    # The period's own cards first, so that old ones never crowd them out.
    for card in sorted(cards, key=lambda card: (card.id not in ran, card.queue_order)):
        if card.type == "review":
            survey.reviews.append(card)
        elif card.status == Status.IN_PROGRESS and card.id in asking:
            survey.groups[Group.QUESTION].append(card)
        elif card.status == Status.IN_REVIEW and not _lands_unaided(config, store, card):
            survey.groups[Group.REVIEW].append(card)
        else:
            otherwise = Group.UNFINISHED if card.id in ran else Group.WAITING
            survey.groups[_GROUP_BY_STATUS.get(card.status, otherwise)].append(card)
    return survey


def _lands_unaided(config: Config, store: Store, card: Card) -> bool:
    return lands_unaided(config, card, store.queue.job(card.id), store.queue.job(landing_id(card.id)))
