"""The diffs that were last looked at. A card's page is rendered far more often than its commits move."""

import re
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from loopstate.lifecycle.states import Delivery
from supervisor.foundation.config import Config
from supervisor.foundation.errors import UsageError
from supervisor.operations.branches import range_since
from supervisor.web import diffs
from supervisor.workspace import repository

KEPT = 3  # only a visible page asks again, and each diff may have a temporary file of diffs.MAX_BYTES


class Commits(NamedTuple):
    """What a page shows. It names these when it asks for more, since the branch may have moved."""

    work: Delivery
    since: Delivery | None = None  # the round before, if only the last is shown

    def __str__(self) -> str:
        return "-".join(f"{each.start}-{each.tip}" for each in self if each)

    @classmethod
    def read(cls, text: str) -> "Commits":
        if len(names := text.split("-")) not in (2, 4) or not all(
            re.fullmatch("[0-9a-f]{40,64}", each) for each in names
        ):
            raise UsageError("Those are no commits. Reload the page.")
        return cls(Delivery(*names[:2]), Delivery(*names[2:]) if names[2:] else None)

    @property
    def before(self) -> str:
        return str(self.since.tip if self.since else self.work.start)


class RecentDiffs:
    def __init__(self) -> None:
        self._kept: dict[Hashable, diffs.Diff] = {}

    async def of(self, config: Config, root: Path, commits: Commits) -> diffs.Diff:
        """``config`` masks the secrets."""
        key = (commits, frozenset(config.secrets))
        diff = self._kept.pop(key, None) or await _read(config, root, commits)
        self._kept = dict([*self._kept.items(), (key, diff)][-KEPT:])
        return diff


async def _read(config: Config, root: Path, commits: Commits) -> diffs.Diff:
    start, tip, paths = commits.before, str(commits.work.tip), list[str]()
    if commits.since:
        start, tip, paths = await range_since(root, commits.since, commits.work)
    spool = diffs.Spool(config.redact)
    await repository.write_diff(root, start, tip, spool.write, paths=paths)
    return replace(diffs.parse(spool), size=await repository.diff_size(root, start, tip, paths))
