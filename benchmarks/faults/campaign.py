"""One campaign's course: queue cards and inflict faults in step, let the work settle, and look at what is left."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import httpx

from benchmarks.faults.board import Board
from benchmarks.faults.chaos import Chaos
from benchmarks.faults.fleet import Fleet
from benchmarks.faults.plan import Planned, Story
from benchmarks.faults.records import Records
from benchmarks.faults.scratch import command_of, processes_under
from benchmarks.faults.tally import Card, Evidence
from benchmarks.faults.user import User

UNDER_WAY = 16
BEHIND_SHARE = 0.75  # with less of that under way, the faults hurry to keep up with the cards
POLL_SECONDS = 0.05
LOOK_SECONDS = 0.5
FAULT_GAP_SECONDS = (0.02, 0.2)
PATIENCE_SECONDS = 5
START_SECONDS = 60
STANDSTILL_SECONDS = 150  # longer than two turns of the supervisor's slow timer
LEFTOVER_SECONDS = 10  # longer than the grace between SIGTERM and SIGKILL


class Campaign:
    def __init__(self, fleet: Fleet, board: Board, chaos: Chaos, time_limit: float) -> None:
        self.fleet, self.board, self.chaos = fleet, board, chaos
        self.planned: dict[str, Planned] = {}
        self.records, self.user = Records(fleet.records / "events"), User(fleet, self.planned)
        self.deadline = time.monotonic() + time_limit
        self.queued: list[str] = []
        self.approved: set[str] = set()
        self.open_cards: dict[str, Card] = {}
        self.settled = 0
        self.moved_at = self.looked_at = time.monotonic()

    def run(self, plan: Sequence[Planned]) -> Evidence:
        self._fill_backlog(plan)
        edits_before = self._edits()
        self._work_under_faults()
        self._wait(lambda: self._is_over() or self._is_at_rest(), self.deadline - time.monotonic())
        self._wait(lambda: not self._strays(), LEFTOVER_SECONDS)
        self._await_board()
        cards = self.board.cards()
        for service in self.fleet.services:
            service.stop()
        left = [f"{process.pid}: {command_of(process)}" for process in processes_under(self.fleet.home)]
        self.records.read_new()
        records = [*self.records.all, *self.user.acceptances]
        gains = [gain for checkout in self.fleet.checkouts for gain in checkout.gains()]
        on_main = [name for checkout in self.fleet.checkouts for name in checkout.cards_on_main()]
        checked = (self.fleet.records / "checked").read_text().split()
        return Evidence(self.planned, cards, records, gains, checked, on_main, edits_before, self._edits(), left)

    def _fill_backlog(self, plan: Sequence[Planned]) -> None:
        self._await_board()
        for project in sorted({checkout.folder.name for checkout in self.fleet.checkouts}):
            self.board.add_project(project)
        names: dict[Planned | None, str] = {}
        for number, card in enumerate(plan):
            name = names[card] = self.board.add_to_backlog(card, number, names.get(card.after))
            self.planned[name] = card
            if card.story == Story.REWORKED:
                (self.fleet.records / f"{name}.strict").touch()
            if card.story == Story.BREAKING:
                (self.fleet.records / f"{name}.breaks").touch()
            for checkout in self.fleet.checkouts:
                if card.story == Story.OBSTRUCTED and checkout.folder.name == card.project:
                    checkout.write("In the way", f"cards/{name}")

    def _work_under_faults(self) -> None:
        """Cards come as faults do and faults wait for cards, so on any machine the faults span the whole work."""
        cards, chaos = len(self.planned), self.chaos
        window = min(UNDER_WAY, cards // 3 + 1)
        strike_at = time.monotonic()
        while (chaos.planned or len(self.queued) < cards) and not self._is_over() and self.settled < cards:
            self._tend()
            due = window + round((cards - window) * chaos.progress)
            self._queue(max(due, self.settled + 1))
            waiting, overdue = len(self.queued) - self.settled, time.monotonic() - strike_at
            is_time = overdue > (0 if waiting <= window else PATIENCE_SECONDS)
            is_behind = waiting < window * BEHIND_SHARE
            if chaos.planned and self.records.all and is_time and chaos.strike(is_behind=is_behind):
                strike_at = time.monotonic() + (0 if is_behind else chaos.chance.uniform(*FAULT_GAP_SECONDS))
                continue
            time.sleep(POLL_SECONDS)

    def _queue(self, count: int) -> None:
        with suppress(httpx.TransportError):
            for name in list(self.planned)[len(self.queued) : count] if self.fleet.board.is_up else ():
                self.board.queue(name)
                self.queued.append(name)
                self.open_cards[name] = Card("todo")

    def _tend(self) -> None:
        """Keep the services alive, see how far the cards have come, and let the user act."""
        self.fleet.tend()
        if not (self.queued and self.fleet.board.is_up and time.monotonic() > self.looked_at + LOOK_SECONDS):
            return
        for record in self.records.read_new():
            self.user.notice(record)
            if (record.event, record.verdict) == ("finish", "APPROVE"):
                self.approved.add(record.card)
        with suppress(httpx.TransportError):
            self.open_cards, self.looked_at = self.board.open_cards(), time.monotonic()
            self.user.act(self.open_cards)
        if (settled := sum(map(self._is_settled, self.queued))) > self.settled:
            self.settled, self.moved_at = settled, time.monotonic()

    def _is_settled(self, name: str) -> bool:
        card, plan = self.open_cards.get(name), self.planned[name]
        if card is None or card.status == "blocked":
            return True
        return card.status == plan.end and (plan.mode == "off" or name in self.approved)

    def _is_at_rest(self) -> bool:
        has_reviews = any(
            name not in self.planned and card.status != "blocked" for name, card in self.open_cards.items()
        )
        return self.settled == len(self.planned) and not has_reviews and not self.user.is_busy

    def _is_over(self) -> bool:
        return time.monotonic() > min(self.deadline, self.moved_at + STANDSTILL_SECONDS)

    def _edits(self) -> dict[str, str]:
        return {name: content for checkout in self.fleet.checkouts for name, content in checkout.edits().items()}

    def _strays(self) -> set[int]:
        services = {service.process.pid for service in self.fleet.services if service.process}
        return {process.pid for process in processes_under(self.fleet.home)} - services

    def _await_board(self) -> None:
        if not self._wait(lambda: self.board.http.get("/health").is_success, START_SECONDS):
            raise RuntimeError(f"The board does not answer:\n{self.fleet.board.log.read_text()[-2000:]}")

    def _wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._tend()
            with suppress(httpx.TransportError):
                if self.fleet.board.is_up and condition():
                    return True
            time.sleep(2 * POLL_SECONDS)
        return False
