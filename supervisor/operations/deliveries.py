"""What git says of delivered cards side by side: their sizes, their stacks, and what they would conflict with."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from loopstate.lifecycle.record import JobRecord
from loopstate.store import Store
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.vocabulary import Json
from supervisor.loop.host.projects import merge_target
from supervisor.operations.branches import branch_tips
from supervisor.workspace import repository
from supervisor.workspace.merging.merge_detection import changed_paths
from supervisor.workspace.merging.trial import trial_conflicts

MAX_OTHERS = 100  # of one project, with which a card is compared
TRIALS_AT_ONCE = 60  # between cards. A later look goes on with the rest
REMEMBERED = 20_000


class _Work(NamedTuple):
    job: JobRecord
    root: Path
    start: str
    tip: str


def _is_below(one: _Work, other: _Work) -> bool:
    """A card with no commit of its own ends where its predecessor does, and nothing builds on that."""
    return one.start != one.tip and one.tip in other.job.spec.predecessors and one is not other


class Deliveries:
    """It remembers git's answers, which depend on the commits alone."""

    def __init__(self) -> None:
        self._measured: dict[tuple[str, str], tuple[repository.DiffSize, frozenset[str]]] = {}
        self._tried: dict[frozenset[str], list[str] | None] = {}

    async def facts(self, config: Config, store: Store, identifiers: Collection[str]) -> dict[str, Json]:
        """By identifier. A card with no branch here, or with one that has moved, is left out."""
        if len(self._measured) + len(self._tried) > REMEMBERED:
            self._measured, self._tried = {}, {}
        jobs = [job for job in store.jobs.delivered_on_branches() if not job.has_landed] if identifiers else []
        tips, projects, found = await branch_tips(config, jobs), defaultdict(list), dict[str, Json]()
        for job in sorted(jobs, key=lambda job: job.identifier not in identifiers):
            if (work := job.accepted) and work.tip and work.tip == tips.get(job.id):
                root = Path(str(job.spec.checkout.repository))
                projects[job.project].append(_Work(job, root, str(work.start), work.tip))
        last_trial = len(self._tried) + len(identifiers) + TRIALS_AT_ONCE
        for works in projects.values():
            with suppress(MeerkatError):  # the card's own page says what is wrong with its repository
                wanted = [each for each in works if each.job.identifier in identifiers]
                target = await merge_target(config, works[0].job, works[0].root) if wanted else ""
                for each in wanted:
                    found[each.job.identifier] = await self._of_one(each, works, target, last_trial)
        return found

    async def _of_one(self, work: _Work, works: list[_Work], target: str, last_trial: int) -> Json:
        size, paths = await self._measure(work)
        with_target = [] if target == work.start else await self._try(work, target)
        others, is_whole = [], len(works) <= MAX_OTHERS and with_target is not None
        for other in works[:MAX_OTHERS]:
            if other is work or paths.isdisjoint((await self._measure(other))[1]):
                continue
            if frozenset((work.tip, other.tip)) not in self._tried and len(self._tried) >= last_trial:
                is_whole = False
            elif await self._try(work, other.tip):
                others.append(other.job.identifier)
        return {
            "tip": work.tip,
            "diff": asdict(size),
            "is_script": bool(work.job.spec.card.script),
            "builds_on": [each.job.identifier for each in works if _is_below(each, work)],
            "collisions": {"target": with_target, "cards": others, "is_whole": is_whole},
        }

    async def _measure(self, work: _Work) -> tuple[repository.DiffSize, frozenset[str]]:
        if (key := (work.start, work.tip)) not in self._measured:
            size, paths = await repository.diff_size(work.root, *key), await changed_paths(work.root, *key)
            self._measured[key] = size, frozenset(paths)
        return self._measured[key]

    async def _try(self, work: _Work, other: str) -> list[str] | None:
        if (key := frozenset((work.tip, other))) not in self._tried:
            self._tried[key] = await trial_conflicts(work.root, other, work.tip)
        return self._tried[key]
