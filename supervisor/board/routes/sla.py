"""What has waited too long. It only reads, and remembers nothing between requests."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from loopstate.timestamps import to_iso
from supervisor.board.model import Actor, Task, actor_id
from supervisor.board.refusals import refusal
from supervisor.board.routes.call import Call
from supervisor.board.rules import waits as rules
from supervisor.board.rules.breaches import find_breaches
from supervisor.board.rules.waits import Wait
from supervisor.board.store.store import Store
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.sla import LONGEST_PERIOD, MOST_ALERTS, MOST_COMMENTS
from supervisor.foundation.vocabulary import Json

SECONDS_IN_A_DAY = 86_400


def read_sla(call: Call) -> Json:
    query, store = call.query, call.store
    try:
        config, hours = call.sla_settings.limits(), call.sla_settings.hours()
    except ConfigError as error:
        raise refusal(error.code, error.message) from None
    config = replace(config, period_seconds=query.number("period", config.period_seconds, 1, LONGEST_PERIOD))
    limit = min(query.number("limit", 500, low=1), MOST_ALERTS)
    trail_limit = min(query.number("trail_limit", 200, low=1), MOST_COMMENTS)
    only = store.tasks.get(ref) if (ref := query.text("card")) else None
    leader, warnings = _leader(store, query.text("leader"))

    waits, trails_truncated = list(_status_waits(store, only)), False
    with_bug_card = store.tasks.named_by_bugs() if store.comments.any_defect(only) else set()
    for card in store.tasks.commented(rules.TIMED_COMMENTS, only):
        trail = store.comments.of(card, newest_first=True, limit=trail_limit + 1)
        trails_truncated |= len(trail) > trail_limit
        has_bug_card = card.id in with_bug_card or card.identifier in with_bug_card
        waits += rules.comment_waits(card, trail[:trail_limit], leader, has_bug_card=has_bug_card)
    if only is None and (needed := rules.leader_needed_since(waits)):
        horizon = to_iso(call.now - config.leader_lookback_days * SECONDS_IN_A_DAY)
        acted = store.activities.last_action(leader, since=max(needed, horizon))
        waits.append(Wait("leader_stalled", None, acted or needed, "trail_event"))

    breaches = find_breaches(waits, config, hours, call.now)
    return {
        "generated_at": call.timestamp,
        "board_truncated": len(breaches) > limit,
        "trails_truncated": trails_truncated,
        "warnings": warnings,
        "config": config.to_wire(),
        "alerts": [
            breach.wire(call.now, has_sessions=store.sessions.any_of(breach.wait.card)) for breach in breaches[:limit]
        ],
    }


def _leader(store: Store, name: str | None) -> tuple[Actor | None, list[str]]:
    """None stands for any human."""
    if name is None:
        return None, []
    if known := store.actors.find(name) or store.actors.find(actor_id(name)):
        return known, []
    return Actor.named(name, "human"), [f"The leader {name} has never acted on this board. Check the name."]


def _status_waits(store: Store, only: Task | None) -> Iterator[Wait]:
    reviews = defaultdict(list)
    for review in store.tasks.reviews(only) if only else store.tasks.reviews_of_delivered():
        reviews[review.review_of_id].append(review)
    for card in [only] if only else store.tasks.with_status(rules.TIMED_STATUSES):
        yield from rules.status_waits(card, reviews[card.id])
