"""A user who accepts and cancels cards with the real commands, on the machine that has the card."""

import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.faults.fleet import Fleet
from benchmarks.faults.plan import Planned, Story
from benchmarks.faults.records import Record
from benchmarks.faults.tally import Card

RETRY_SECONDS = 2


@dataclass
class _Decision:
    about: Record
    command: subprocess.Popen[bytes] | None = None
    not_before: float = 0


class User:
    def __init__(self, fleet: Fleet, planned: Mapping[str, Planned]) -> None:
        self.fleet, self.planned = fleet, planned
        self.acceptances: list[Record] = []
        self._decisions: list[_Decision] = []

    @property
    def is_busy(self) -> bool:
        return any(decision.command for decision in self._decisions)

    def notice(self, record: Record) -> None:
        story = self.planned[record.card].story
        if story == Story.CANCELLED and record.event == "start" and not record.review:
            self._decisions.append(_Decision(replace(record, event="cancel")))
        if story == Story.ACCEPTED and record.event == "finish" and record.review:
            # A new review means new commits, so the earlier ones are no longer worth accepting.
            self._decisions = [each for each in self._decisions if each.command or each.about.card != record.card]
            self._decisions.append(_Decision(replace(record, event="accept")))

    def act(self, open_cards: Mapping[str, Card]) -> None:
        """A command that fails, as it does while the board is away, is tried again."""
        for decision in list(self._decisions):
            about = decision.about
            if decision.command is None:
                if about.card in open_cards and about.review not in open_cards:
                    self._begin(decision)
            elif decision.command.poll() == 0:
                self._decisions.remove(decision)
                self.acceptances += [about] if about.event == "accept" else []
            elif decision.command.returncode is not None:
                decision.command, decision.not_before = None, time.monotonic() + RETRY_SECONDS

    def _begin(self, decision: _Decision) -> None:
        if time.monotonic() < decision.not_before:
            return
        about, checkout = decision.about, Path(decision.about.checkout)
        decision.about = replace(about, is_late=(checkout / "cards" / about.card).exists())
        options = ["--no-wait", "--at", about.commit] if about.event == "accept" else []
        (host,) = (each for each in self.fleet.supervisors if each.log.parent == checkout.parent)
        decision.command = host.spawn([about.event, about.card, *options], checkout.parent / "user-log")
