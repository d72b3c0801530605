"""Cards that recur: starting a schedule, listing them, and removing one."""

import time
from itertools import islice

from loopstate.schedules import Schedule
from loopstate.store import Store
from loopstate.timestamps import to_iso
from supervisor.foundation.card import Card
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.recurrence import times_after
from supervisor.foundation.vocabulary import Json
from supervisor.loop import control
from supervisor.operations.cards import Draft, new_card_fields


def start_schedule(config: Config, store: Store, first: Card, draft: Draft, every: str) -> Json:
    now, card = time.time(), new_card_fields(first.project, first.assignee or config.board.agent, draft)
    schedule = Schedule(
        first.identifier, first.project, True, every, next(times_after(every, now, now)), card, first.id
    )
    with store.change():
        store.schedules.save(schedule)
    control.wake(config.state)
    return _as_json(schedule)


def list_schedules(store: Store) -> list[Json]:
    return [_as_json(each) for each in store.schedules.followed()]


def remove_schedule(store: Store, name: str) -> Json:
    """Its cards stay as they are."""
    with store.change():
        for schedule in (each for each in store.schedules.followed() if each.key.casefold() == name.casefold()):
            return _as_json(store.schedules.update(schedule, is_followed=False))
    raise MeerkatError(
        f"There is no schedule {name!r}. See which there are with: meerkat schedule list", code="NOT_FOUND"
    )


def _as_json(schedule: Schedule) -> Json:
    later = islice(times_after(schedule.every, schedule.due, max(schedule.due, time.time())), 2)
    facts = {"id": schedule.key, "project": schedule.project, "title": schedule.card["title"], "every": schedule.every}
    return facts | {"next": [to_iso(moment) for moment in (schedule.due, *later)]}
