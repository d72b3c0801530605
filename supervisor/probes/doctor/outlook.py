"""What would keep the queue from running: its cards' waits, holds, the hours and the budget. Pure."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from loopstate.holds import Hold
from loopstate.queue import Wait
from loopstate.spending import Spend
from supervisor.foundation.hours import budget_day, clock_time
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.text import count, dollars
from supervisor.foundation.vocabulary import Status
from supervisor.loop import budget
from supervisor.loop.limits import describe_hold
from supervisor.loop.trials import ON_TRIAL
from supervisor.probes.doctor.backlog import Backlog, Queued
from supervisor.probes.doctor.findings import Finding, Level, command_in, fail, ok, warn

NAMED_CARDS = 5
OUTPUT_LINES = 3


def judge_waits(settings: LoopSettings, cards: Sequence[Queued], told: Collection[str]) -> Iterator[Finding]:
    """``told`` has the reasons that other findings give."""
    yield ok("queue", f"{count(len(cards), 'card')} queued or under way." if cards else "No card is queued.")
    waiting: dict[Wait, list[str]] = defaultdict(list)
    first_alike: dict[tuple[str, bool], Wait] = {}
    for queued in cards:
        if (wait := queued.wait) and not any(reason in wait.reason for reason in told):
            # A reason may name the card in its remedy, and is still one reason.
            cause = wait.reason.replace(queued.card.identifier, ""), wait.is_passing
            waiting[first_alike.setdefault(cause, wait)].append(queued.card.identifier)
    for wait, names in waiting.items():
        more = f" and {len(names) - NAMED_CARDS} more" if len(names) > NAMED_CARDS else ""
        reason, *details = wait.reason.split("\n")
        message, mend = f"{', '.join(names[:NAMED_CARDS])}{more}: {reason}", command_in(reason)
        if not wait.is_passing:
            # The remedy may be a retry, which helps only once the cause in these lines is gone.
            yield fail(
                "queue",
                "\n".join([message, *details[:1], *details[1:][-OUTPUT_LINES:]]),
                mend or f"meerkat show {names[0]}",
            )
        elif mend or "REVIEW_LIMIT" in reason:
            yield warn("queue", message, mend or "meerkat accept CARD")
        elif reason.endswith(ON_TRIAL):
            yield warn("queue", f"{message} If that fails, they are held.", "run meerkat doctor again after it")
        else:
            yield ok("queue", message)
    if cards and settings.max_concurrency == 0:  # a hold, such as the hours, would hide this wait
        yield fail("queue", "MAX_CONCURRENCY is 0, so no card starts.", "meerkat config set MAX_CONCURRENCY 3")


def judge_reviews(settings: LoopSettings, backlog: Backlog) -> Iterator[Finding]:
    """What comes after a card's own run."""
    new = [one for one in backlog.cards if one.card.type == "task" and one.card.status == Status.TODO]
    if new and (limit := settings.review_limit) and len(new) + backlog.awaiting_user > limit:
        message = f"No card starts once {limit} await review (REVIEW_LIMIT), and {backlog.awaiting_user} do now."
        level = Level.FAIL if backlog.awaiting_user >= limit else Level.WARN
        yield Finding("queue", level, message, "meerkat accept CARD, or: meerkat config unset REVIEW_LIMIT")
    if unreviewed := [one for one in backlog.cards if one.why_no_reviewer]:
        reason = str(unreviewed[0].why_no_reviewer)
        level = Level.FAIL if any(one.lands_by_review for one in unreviewed) else Level.WARN
        yield Finding("review", level, reason, command_in(reason) or "meerkat config set WORKFLOW no")
    for job in backlog.stuck_landings:
        card, reason = job.order.identifier, str(job.reason)
        yield fail("landing", f"{card} cannot land. {reason}", command_in(reason) or f"meerkat show {card}")


def judge_holds(holds: Sequence[Hold], cards: Sequence[Queued], now: float) -> Iterator[Finding]:
    if not holds:
        yield ok("holds", "Nothing is paused.")
    for hold in holds:
        needs_user = hold.is_in_force(now) and (hold.until is None or command_in(hold.reason) is not None)
        matters = hold.covers("", None) or any(hold.covers(one.card.project, one.kind) for one in cards)
        scope, _, name = hold.scope.partition(":")
        resume = f"meerkat resume --{scope} {name}" if name else "meerkat resume"
        yield Finding("holds", Level.FAIL if needs_user and matters else Level.WARN, describe_hold(hold, now), resume)


def judge_hours(settings: LoopSettings, now: float) -> Finding:
    if settings.hours is None:
        return ok("hours", "Agents may start at any time.")
    if settings.hours.is_open(now):
        return ok("hours", f"Agents may start now (HOURS is {settings.hours}).")
    opens = clock_time(budget_day(settings.hours, now)[1], now)
    return ok("hours", f"Agents start at {opens} (HOURS is {settings.hours}).")


def judge_budget(
    settings: LoopSettings, cards: Sequence[Queued], spent: Spend, typical: Spend, now: float
) -> Iterator[Finding]:
    runs = sum(bool(queued.kind) + bool(queued.reviewer) for queued in cards)
    # A window that has yet to open begins a new day's budget.
    caps = budget.day_caps(settings, Spend() if settings.hours and not settings.hours.is_open(now) else spent)
    if not runs:
        yield ok("budget", f"No queued card needs an agent. The limits are {budget.describe_limits(settings)}.")
    elif full := budget.lacks_room(caps, typical, 1):
        yield fail("budget", f"The day's budget has no room for another run: {full}.", _higher_cap(full, typical, runs))
    elif not typical.tokens:
        yield ok("budget", f"There are no past runs to go by. The limits are {budget.describe_limits(settings)}.")
    else:
        yield from _forecast(caps, typical, runs)
        for cap in budget.card_caps(settings, Spend()):
            if _each(cap, typical) > cap.limit:
                message = f"A typical run takes {cap.amount(_each(cap, typical))}, more than {cap.key} allows a card."
                yield warn("budget", message, _higher_cap(cap, typical, 2))


def _forecast(caps: Sequence[budget.Cap], typical: Spend, runs: int) -> Iterator[Finding]:
    if not caps:
        yield ok("budget", f"The day has no cap. By past runs, the queue takes {dollars(runs * typical.usd)}.")
    for cap in caps:
        each, left = _each(cap, typical), cap.limit - cap.used
        message = (
            f"By past runs, {count(runs, 'run')} would take about {cap.amount(runs * each)}, "
            f"and {cap.amount(left)} is left of {cap.key}."
        )
        if not each:
            unpriced = f"Past runs have no price, so {cap.key} would not stop such runs."
            yield warn("budget", unpriced, "meerkat config set DAILY_BUDGET_TOKENS AMOUNT")
        elif runs * each > left:
            yield warn("budget", f"{message} About {int(left // each)} would fit.", _higher_cap(cap, typical, runs))
        else:
            yield ok("budget", message)


def _each(cap: budget.Cap, typical: Spend) -> float:
    return typical.usd if cap.is_in_dollars else typical.tokens


def _higher_cap(cap: budget.Cap, typical: Spend, runs: int) -> str:
    return f"meerkat config set {cap.key} {int(cap.used + runs * _each(cap, typical)) + 1}"
