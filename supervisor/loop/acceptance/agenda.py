"""Which delivered cards to look at next. A card that only waits for a decision costs nothing until it has news."""

import sqlite3
from contextlib import suppress

from loopstate.lifecycle.record import landing_id
from loopstate.lifecycle.states import Accepted
from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.projects import read_projects
from supervisor.loop.acceptance.comparisons import Comparisons
from supervisor.loop.acceptance.observed import Observed
from supervisor.loop.runtime import Runtime, Topic


class Agenda:
    def __init__(self, runtime: Runtime, comparisons: Comparisons, *, only_lands: bool) -> None:
        """A supervisor that ``only_lands`` leaves the undecided cards to the next one."""
        self._runtime, self._comparisons, self._only_lands = runtime, comparisons, only_lands
        self.news = runtime.changes.subscribe(Topic.CARD, Topic.CARD_SENT, Topic.JOB_ENDED, Topic.PULL_REQUEST)
        self.refused: set[str] = set()  # cards about which the board last refused something
        self.wants_sweep = False
        self._swept_under: object = None  # the settings and projects under which every card was last looked at
        self._lands_after: dict[str, set[str]] = {}  # each delivered card's unlanded predecessors
        self._follows: dict[str, set[str]] = {}  # those, its open reviews, and the card that leads its batch
        self._looked_at: set[str] = set()  # predecessors, by a supervisor that only lands
        runtime.changes.on(Topic.CONNECTED, self._on_connected)
        for topic in (Topic.USER_ACTED, Topic.REMOTE_MOVED):
            runtime.changes.on(topic, self._ask_for_sweep)
        runtime.activity.count_as_busy(lambda: self.news.has_news)

    def _on_connected(self, _: object) -> None:
        self._swept_under = None  # events may have been missed
        self._ask_for_sweep()

    def _ask_for_sweep(self, _: object = None) -> None:
        self.wants_sweep = True
        self.news.notify()

    async def rest(self) -> None:
        if not await self.news.wait(self._runtime.config.loop.continue_interval):
            self.wants_sweep = True

    async def take(self) -> tuple[list[str], list[str]]:
        """The cards with news: first those that were just accepted, in that order, since a user may be waiting."""
        jobs, is_sweep = self._runtime.store.jobs, self.wants_sweep
        self.wants_sweep, moved = False, set[str]()
        if is_sweep and not self._only_lands:
            with suppress(MeerkatError, OSError, sqlite3.Error):  # tried again after the next interval
                moved = await self._comparisons.outdated()
        named = jobs.get_many(sorted(self.news.ids)).values()
        # The landing of a batch that was called off is queued again at once.
        ended = [job for job in named if not job.is_active or job.id == landing_id(job.card_id)]
        cards = [card_id for job in ended for card_id in job.card_ids]
        cards += [*self._to_sweep(), *sorted(moved | self.refused)] if is_sweep else []
        news = self.news.take_ids().union(cards)
        cards += [card_id for card_id, others in self._follows.items() if others & news]
        wanted = dict.fromkeys(cards)
        first = [
            job.id for job in (jobs.accepted() if cards else ()) if isinstance(job.state, Accepted) and job.id in wanted
        ]
        return first, [card_id for card_id in wanted if card_id not in first]

    def _to_sweep(self) -> list[str]:
        """All, if the rules that decide about them have changed. Otherwise an undecided card waits for its news."""
        config, projects = self._runtime.config, None
        with suppress(ConfigError):
            projects = read_projects(config.projects_file)
        has_changed = self._swept_under != (config.loop, projects) and not self._only_lands
        self._swept_under = (config.loop, projects)
        return self._runtime.store.jobs.delivered_ids(with_undecided=has_changed)

    def note(self, seen: Observed) -> None:
        """Remember whose news is news for this card too."""
        card_id, before = seen.job.id, {each.id for each in seen.unlanded_predecessors}
        leader = {seen.landing.card_id} if seen.landing and seen.is_batched else set()
        reviews = {each.card.id for each in seen.reviews if each.is_open}
        for others, by_card in ((before, self._lands_after), (before | leader | reviews, self._follows)):
            if others:
                by_card[card_id] = others
        for other in before if self._only_lands else ():  # which the user may have merged by hand
            if other not in self._looked_at:
                self._looked_at.add(other)
                self.news.notify(other)

    def forget(self, card_id: str) -> None:
        self.refused.discard(card_id)
        self._lands_after.pop(card_id, None)
        self._follows.pop(card_id, None)

    def waiting_behind(self, card_id: str) -> list[str]:
        return [later for later, before in self._lands_after.items() if card_id in before]
