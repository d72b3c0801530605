"""The diffs that were last looked at. A card's page is rendered far more often than its commits move."""

from collections.abc import Hashable
from dataclasses import replace

from loopstate.store import Store
from supervisor.foundation.config import Config
from supervisor.operations.views import diff_range, hiding_secrets_of
from supervisor.web import diffs
from supervisor.workspace import repository

KEPT = 3  # only a visible page asks again, and each diff may hold diffs.MAX_BYTES


class RecentDiffs:
    def __init__(self) -> None:
        self._kept: dict[Hashable, diffs.Diff] = {}

    async def of(self, config: Config, store: Store, card: str) -> diffs.Diff:
        """The branch is looked up each time, since a commit to it changes nothing that we store."""
        commits = await diff_range(config, store, card)
        config = await hiding_secrets_of(config, store, card)
        key = (commits, frozenset(config.secrets))
        diff = self._kept.pop(key, None)
        if diff is None:
            diff = diffs.parse(config.redact(await repository.diff(*commits, max_bytes=diffs.MAX_BYTES)))
            diff = replace(diff, commit=commits[-1], size=await repository.diff_size(*commits))
        self._kept = dict([*self._kept.items(), (key, diff)][-KEPT:])
        return diff
