"""What would keep the queue from running: its cards' waits, holds, the hours and the budget. Pure."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from loopstate.holds import Hold
from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.waits import EndsBy, Wait, WaitCode
from loopstate.spending import Spend
from supervisor.foundation.hours import budget_day, clock_time
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.text import count, dollars
from supervisor.foundation.vocabulary import Status
from supervisor.loop.limits import budget
from supervisor.loop.limits.current import describe_hold
from supervisor.probes.doctor.backlog import Backlog, Queued
from supervisor.probes.doctor.findings import Finding, Level, fail, ok, warn

NAMED_CARDS = 5
OUTPUT_LINES = 3


def judge_waits(settings: LoopSettings, cards: Sequence[Queued]) -> Iterator[Finding]:
    """One finding for each cause. Holds, faults and unusable projects have findings of their own."""
    yield ok("queue", f"{count(len(cards), 'card')} queued or under way." if cards else "No card is queued.")
    alike: dict[Hashable, list[tuple[str, Wait]]] = defaultdict(list)
    for queued in cards:
        if (wait := queued.wait) and not wait.is_hold and wait.code not in (WaitCode.PROJECT, WaitCode.INTERNAL_ERROR):
            # A wait that a retry ends names its card in that command, and is still one cause.
            cause = (wait.code, queued.card.project, wait.detail) if wait.ends_with_retry else wait.text
            alike[cause].append((queued.card.identifier, wait))
    for waiting in alike.values():
        yield _judge_wait(waiting[0][1], [name for name, _ in waiting])
    if cards and settings.max_concurrency == 0:  # a hold, such as the hours, would hide this wait
        yield fail("queue", "MAX_CONCURRENCY is 0, so no card starts.", "meerkat config set MAX_CONCURRENCY 3")


def _judge_wait(wait: Wait, names: Sequence[str]) -> Finding:
    more = f" and {len(names) - NAMED_CARDS} more" if len(names) > NAMED_CARDS else ""
    message, remedy = f"{', '.join(names[:NAMED_CARDS])}{more}: {wait.reason}", wait.remedy_for(names[0])
    if remedy and wait.ends_by == EndsBy.USER and not wait.is_passing:
        # The remedy may be a retry, which helps only once the cause in these lines is gone.
        details = wait.detail.splitlines()
        return fail("queue", "\n".join([message, *details[:1], *details[1:][-OUTPUT_LINES:]]), remedy)
    if remedy:
        return warn("queue", message, remedy)
    if wait.code == WaitCode.BASE_CHECK:
        return warn("queue", f"{message} If that fails, they are held.", "run meerkat doctor again after it")
    return ok("queue", message)


def judge_reviews(settings: LoopSettings, backlog: Backlog) -> Iterator[Finding]:
    """What comes after a card's own run."""
    new = [one for one in backlog.cards if one.card.type == "task" and one.card.status == Status.TODO]
    if new and (limit := settings.review_limit) and len(new) + backlog.awaiting_user > limit:
        message = f"No card starts once {limit} await review (REVIEW_LIMIT), and {backlog.awaiting_user} do now."
        level = Level.FAIL if backlog.awaiting_user >= limit else Level.WARN
        yield Finding("queue", level, message, "meerkat accept CARD, or: meerkat config unset REVIEW_LIMIT")
    if unreviewed := [(one, one.reviewer_wait) for one in backlog.cards if one.reviewer_wait]:
        level, wait = Level.FAIL if any(one.lands_by_review for one, _ in unreviewed) else Level.WARN, unreviewed[0][1]
        yield Finding("review", level, wait.reason, wait.remedy or "meerkat config set WORKFLOW no")
    for card, wait in backlog.refused_landings.items():
        yield fail("landing", f"{card} cannot land. {wait.text}", wait.remedy or f"meerkat show {card}")


def judge_warnings(settings: LoopSettings) -> Iterator[Finding]:
    """Advise HOLD_ON_WARNINGS, which is off until it is set. A user who has set it, either way, has decided."""
    if "hold_on_warnings" not in settings.model_fields_set:
        message = (
            "HOLD_ON_WARNINGS is not set, so an `auto` or `off` card lands even with a warning that holds, "
            "such as that it weakened a test. If you want that, set it to no."
        )
        yield warn("warnings", message, "meerkat config set HOLD_ON_WARNINGS yes")


def judge_faults(jobs: Sequence[JobRecord]) -> Iterator[Finding]:
    for job in jobs:
        if job.wait and job.wait.code == WaitCode.INTERNAL_ERROR:
            yield fail("faults", f"{job.identifier}: {job.wait.reason}", "meerkat logs")


def judge_holds(holds: Sequence[Hold], cards: Sequence[Queued], now: float) -> Iterator[Finding]:
    if not holds:
        yield ok("holds", "Nothing is paused.")
    for hold in holds:
        needs_user = hold.is_in_force(now) and (hold.until is None or hold.remedy is not None)
        matters = hold.covers("", None) or any(hold.covers(one.card.project, one.kind) for one in cards)
        scope, _, name = hold.scope.partition(":")
        resume = f"meerkat resume --{scope} {name}" if name else "meerkat resume"
        yield Finding(
            "holds",
            Level.FAIL if needs_user and matters else Level.WARN,
            describe_hold(hold, now),
            hold.remedy or resume,
        )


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
        yield ok("budget", f"No queued card would start an agent. The limits are {budget.describe_limits(settings)}.")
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
