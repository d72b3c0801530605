"""One campaign's course: add cards and inflict faults in step, let the work settle, and look at what is left."""

import random
import time
from collections.abc import Callable
from contextlib import suppress

import httpx

from benchmarks.faults.board import Board
from benchmarks.faults.chaos import Chaos
from benchmarks.faults.fleet import FOLDER_PROJECTS, GIT_PROJECTS, Fleet
from benchmarks.faults.scratch import command_of, processes_under
from benchmarks.faults.tally import Tally, tally

GIT_SHARE = 0.15
BACKLOG = 30
POLL_SECONDS = 0.05
FAULT_GAP_SECONDS = (0.05, 0.4)
BACKLOG_PATIENCE_SECONDS = 5
START_SECONDS = 60
STANDSTILL_SECONDS = 90  # longer than the supervisor's slow timer
LEFTOVER_SECONDS = 10  # longer than the grace between SIGTERM and SIGKILL


class Campaign:
    def __init__(self, fleet: Fleet, board: Board, cards: int, kills: int, seed: int, time_limit: float) -> None:
        self.fleet, self.board = fleet, board
        self.chance = random.Random(seed)
        self.projects = [
            self.chance.choice(GIT_PROJECTS if self.chance.random() < GIT_SHARE else FOLDER_PROJECTS)
            for _ in range(cards)
        ]
        self.chaos = Chaos(fleet, kills, random.Random(f"faults {seed}"))
        self.deadline = time.monotonic() + time_limit
        self.added: list[str] = []
        self.finished = 0
        self.moved_at = time.monotonic()

    def run(self) -> Tally:
        self._open()
        self._work_under_faults()
        self._wait(lambda: self._is_over() or not self.board.has_open_cards(), self.deadline - time.monotonic())
        self._wait(lambda: not self._strays(), LEFTOVER_SECONDS)
        self._await_board()
        cards = self.board.cards()
        for service in self.fleet.services:
            service.stop()
        left = [f"{process.pid}: {command_of(process)}" for process in processes_under(self.fleet.home)]
        never_added = [f"card {number}" for number in range(len(self.added), len(self.projects))]
        return tally([*self.added, *never_added], cards, self.fleet.events.read_text(), left)

    def _open(self) -> None:
        self._await_board()
        for name in (*FOLDER_PROJECTS, *GIT_PROJECTS):
            self.board.add_project(name)

    def _work_under_faults(self) -> None:
        """Cards come as faults do and faults wait for cards, so on any machine the faults span the whole work."""
        cards = len(self.projects)
        backlog = min(BACKLOG, cards // 3 + 1)
        strike_at = time.monotonic()
        while (self.chaos.planned or len(self.added) < cards) and not self._is_over() and self.finished < cards:
            self.fleet.tend()
            due = backlog + round((cards - backlog) * self.chaos.progress)
            self._add_cards(min(cards, max(due, self.finished + 1)))
            waiting, overdue = len(self.added) - self.finished, time.monotonic() - strike_at
            is_time = overdue > (0 if waiting <= backlog else BACKLOG_PATIENCE_SECONDS)
            if self.chaos.planned and self.finished and waiting and is_time and self.chaos.strike():
                strike_at = time.monotonic() + self.chance.uniform(*FAULT_GAP_SECONDS)
            time.sleep(POLL_SECONDS)

    def _add_cards(self, count: int) -> None:
        with suppress(httpx.TransportError):
            while self.fleet.board.is_up and (number := len(self.added)) < count:
                self.added.append(self.board.add_card(self.projects[number], number))

    def _is_over(self) -> bool:
        lines = self.fleet.events.read_text().split("\n")[:-1]
        finished = len({line.split()[1] for line in lines if line.startswith("finish ")})
        if finished > self.finished:
            self.finished, self.moved_at = finished, time.monotonic()
        return time.monotonic() > min(self.deadline, self.moved_at + STANDSTILL_SECONDS)

    def _strays(self) -> set[int]:
        services = {service.process.pid for service in self.fleet.services if service.process}
        return {process.pid for process in processes_under(self.fleet.home)} - services

    def _await_board(self) -> None:
        if not self._wait(lambda: self.board.http.get("/health").is_success, START_SECONDS):
            raise RuntimeError(f"The board does not answer:\n{self.fleet.board.log.read_text()[-2000:]}")

    def _wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.fleet.tend()
            with suppress(httpx.TransportError):
                if self.fleet.board.is_up and condition():
                    return True
            time.sleep(2 * POLL_SECONDS)
        return False
