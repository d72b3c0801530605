"""What every start must get past: holds, budgets and slots. Pure; it counts what one pass has let through."""

from collections import Counter
from collections.abc import Sequence

from loopstate.holds import SHORTAGE
from loopstate.job import Job, Lane, Order
from supervisor.foundation.hours import clock_time
from supervisor.loop import budget
from supervisor.loop.limits import describe_hold
from supervisor.loop.situation import Held, Situation


class Gate:
    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        active = situation.active
        self.slots = sum(job.holds_slot for job in active)
        # A parked card keeps a plain folder, where its half-done work lies in the open.
        self.by_folder = Counter(
            job.order.folder for job in active if job.holds_slot or (job.needs_slot and not job.order.repository)
        )
        self.landing_in = {job.order.repository for job in active if job.lane == Lane.LANDING and job.is_running}
        self.by_kind = Counter(job.agent_ahead for job in active if job.is_running and job.agent_ahead)
        self.for_review = situation.awaiting_review + sum(job.lane == Lane.WORKER for job in active)

    def check_holds(self, project: str, kind: str | None) -> None:
        now = self.situation.now
        for hold in (hold for hold in self.situation.holds if hold.covers(project, kind)):
            if hold.is_in_force(now):
                raise Held(describe_hold(hold, now), is_passing=hold.cause != SHORTAGE, until=hold.until)
            if kind and self.by_kind[kind]:
                raise Held(describe_hold(hold, now), is_passing=True)

    def is_open_for(self, project: str, kind: str) -> bool:
        try:
            self.check_holds(project, kind)
        except Held:
            return False
        return True

    def first_open(self, project: str, kinds: Sequence[str]) -> str:
        """With every kind held, the first choice says why."""
        return next((kind for kind in kinds if self.is_open_for(project, kind)), kinds[0])

    def let_in(self, job: Job, *, is_new: bool) -> None:
        situation, limit = self.situation, self.situation.settings.review_limit
        if job.lane == Lane.LANDING:
            return self._let_land(job)
        self.check_holds(job.order.project, job.agent_ahead)
        if job.agent_ahead:
            self._check_budgets(job)
        if is_new and job.lane == Lane.WORKER and limit and self.for_review >= limit:
            reason = f"{limit} cards await review or are on their way there (REVIEW_LIMIT). Accept or cancel one."
            raise Held(reason, is_passing=True)
        if situation.settings.max_concurrency == 0:
            raise Held("MAX_CONCURRENCY is 0. Raise it: meerkat config set MAX_CONCURRENCY 3")
        if job.needs_slot:
            self._take_slot(job.order, has_folder=not (is_new or job.order.repository))
        self.for_review += is_new and job.lane == Lane.WORKER
        if job.agent_ahead:
            self.by_kind[job.agent_ahead] += 1
        return None

    def _let_land(self, job: Job) -> None:
        if not job.order.accepted_by:  # a human's own word beats a pause
            self.check_holds(job.order.project, None)
        if job.order.repository and job.order.repository in self.landing_in:
            raise Held("It lands after the card that is landing now.", is_passing=True)
        self.landing_in.add(job.order.repository)

    def _check_budgets(self, job: Job) -> None:
        situation, settings = self.situation, self.situation.settings
        if reason := budget.why_card_is_capped(settings, situation.spent_on(job.card_id)):
            raise Held(reason, is_passing=True)
        caps = budget.day_caps(settings, situation.spent_today)
        if cap := budget.lacks_room(caps, situation.typical_run, self.by_kind.total() + 1):
            until = f"Until {clock_time(situation.day_ends, situation.now)}: " if situation.day_ends else ""
            reason = f"{until}The day's budget has no room for another run: {cap}. To go on sooner, {cap.remedy}"
            raise Held(reason, is_passing=True, until=situation.day_ends)

    def _take_slot(self, order: Order, *, has_folder: bool) -> None:
        settings = self.situation.settings
        limit = settings.max_concurrency
        project_limit = settings.project_concurrency or (limit if order.repository else 1)
        if self.slots >= limit:
            raise Held(f"It waits for a free slot (MAX_CONCURRENCY is {limit}).", is_passing=True)
        if not has_folder and self.by_folder[order.folder] >= project_limit:
            reason = f"It waits for its turn in project {order.project} (PROJECT_CONCURRENCY is {project_limit})."
            raise Held(reason, is_passing=True)
        self.slots += 1
        self.by_folder[order.folder] += not has_folder
