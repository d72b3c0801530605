"""What every start must get past: holds, budgets and slots. Pure; it counts what one pass has started."""

from collections import Counter
from collections.abc import Sequence

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.waits import MustWait, Wait, WaitCode
from supervisor.foundation.hours import clock_time
from supervisor.loop.jobs.types import type_of
from supervisor.loop.limits import budget
from supervisor.loop.limits.current import hold_wait
from supervisor.loop.scheduling.snapshot import Snapshot


class Capacity:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        active = [(job, type_of(job)) for job in snapshot.active]
        running = [(job, job_type) for job, job_type in active if job.is_running]
        self._slots = sum(job_type.needs_slot for _, job_type in running)
        # A waiting card keeps a plain folder, where its half-done work lies in the open.
        self._by_folder = Counter(
            job.spec.checkout.folder
            for job, job_type in active
            if job_type.needs_slot and (job.is_running or not job.spec.checkout.repository)
        )
        self._repositories = {job.spec.checkout.repository for job, job_type in running if job_type.one_per_repository}
        self._batched = {card_id for job in snapshot.active for card_id in job.card_ids[1:]}
        self._by_kind = Counter(kind for job, job_type in running if (kind := job_type.agent_ahead(job)))
        self._for_review = snapshot.awaiting_review + sum(job_type.delivers for _, job_type in active)

    def first_open(self, project: str, kinds: Sequence[str]) -> str:
        """The first kind of agent that is not held. If all are, the first choice, whose hold then says why."""
        return next((kind for kind in kinds if not self._hold_wait(project, kind)), kinds[0])

    def reserve(self, job: JobRecord, *, is_new: bool) -> None:
        """Count the job as started, or raise ``MustWait``."""
        job_type, settings, repository = type_of(job), self._snapshot.settings, job.spec.checkout.repository
        kind, adds_to_review = job_type.agent_ahead(job), is_new and job_type.delivers
        if not job_type.overrides_holds(job) and (wait := self._hold_wait(job.project, kind)):
            raise MustWait(wait)
        if kind:
            self._check_budgets(job)
        if adds_to_review and (limit := settings.review_limit) and self._for_review >= limit:
            reason = f"{limit} cards await review or are on their way there (REVIEW_LIMIT). Accept or cancel one."
            raise MustWait(Wait.of(WaitCode.REVIEW_LIMIT, reason))
        if settings.max_concurrency == 0 and (kind or job_type.needs_slot):
            remedy = "meerkat config set MAX_CONCURRENCY 3"
            raise MustWait(Wait.of(WaitCode.SWITCHED_OFF, f"MAX_CONCURRENCY is 0. Raise it: {remedy}", remedy=remedy))
        if job_type.one_per_repository and repository:
            if job.card_id in self._batched:
                raise MustWait(Wait.of(WaitCode.LANDING_TURN, "It lands in a batch with other cards."))
            if repository in self._repositories:
                raise MustWait(Wait.of(WaitCode.LANDING_TURN, "It lands after the card that is landing now."))
            self._repositories.add(repository)
        if job_type.needs_slot:
            self._take_slot(job, has_folder=not (is_new or repository))
        self._for_review += adds_to_review
        if kind:
            self._by_kind[kind] += 1

    def _hold_wait(self, project: str, kind: str | None) -> Wait | None:
        return hold_wait(self._snapshot.holds, project, kind, kind in self._by_kind, self._snapshot.now)

    def _check_budgets(self, job: JobRecord) -> None:
        snapshot = self._snapshot
        if wait := budget.card_budget_wait(snapshot.settings, snapshot.spent_on(job.card_id)):
            raise MustWait(wait)
        caps = budget.day_caps(snapshot.settings, snapshot.spent_today)
        if cap := budget.lacks_room(caps, snapshot.typical_run, self._by_kind.total() + 1):
            until = f"Until {clock_time(snapshot.day_ends, snapshot.now)}: " if snapshot.day_ends else ""
            reason = (
                f"{until}The day's budget has no room for another run: {cap}. "
                f"To go on sooner, raise it with: {cap.remedy}"
            )
            raise MustWait(Wait.of(WaitCode.DAY_BUDGET_LOW, reason, until=snapshot.day_ends, remedy=cap.remedy))

    def _take_slot(self, job: JobRecord, *, has_folder: bool) -> None:
        checkout, limit = job.spec.checkout, self._snapshot.settings.max_concurrency
        project_limit = self._snapshot.settings.project_concurrency or (limit if checkout.repository else 1)
        if self._slots >= limit:
            raise MustWait(Wait.of(WaitCode.SLOT, f"It waits for a free slot (MAX_CONCURRENCY is {limit})."))
        if not has_folder and self._by_folder[checkout.folder] >= project_limit:
            reason = f"It waits for its turn in project {job.project} (PROJECT_CONCURRENCY is {project_limit})."
            raise MustWait(Wait.of(WaitCode.PROJECT_SLOT, reason))
        self._slots += 1
        self._by_folder[checkout.folder] += not has_folder
