"""Prints the table of docs/benchmarks.md, and exits 1 if a target is missed. It needs Linux, and about 15 minutes.

.tools/venv/bin/python -m benchmarks.peers
"""

import os
import platform
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from benchmarks.installation import Installation, seconds_of
from benchmarks.peers import measures, runners
from benchmarks.peers.measures import medians, start_seconds
from benchmarks.peers.runners import Runner, meerkat_installation, meerkat_runner
from benchmarks.peers.tools import install_peers

NAMES = ("Meerkat", "pueue", "huey", "supervisord", "task-spooler")
STARTS = 40
IDLE_SECONDS = 30
IDLE_ROUNDS = 15
JOBS = 500
CARDS = 10_000
RUNS = 100_000
FLAT = 1.1
_SCALES = {"ms": 1000, "s": 1, "MiB": 1}


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    figures: Sequence[float | None]  # in the order of NAMES
    limit: float  # as a ratio, or in the unit if there is nothing to compare with
    against: str | None = None
    baseline: float | None = None  # where that is no peer

    @property
    def result(self) -> float:
        peer = self.figures[NAMES.index(self.against)] if self.against in NAMES else self.baseline
        return (self.figures[0] or 0) / (peer or 1)

    def __str__(self) -> str:
        cells = ["" if figure is None else self._amount(figure) for figure in [*self.figures, *[None] * 4][:5]]
        against = f"{self.against} ({self._amount(self.baseline)})" if self.baseline else self.against
        result = f"{self.result:.2f} × {against}" if against else ""
        target = f"{self.limit:g} ×" if against else self._amount(self.limit)
        verdict = "met" if self.result <= self.limit else "**missed**"
        return f"| {' | '.join([self.measure, *cells, result, f'{target}, {verdict}'])} |"

    def _amount(self, figure: float) -> str:
        scaled = figure * _SCALES[self.unit]
        return f"{scaled:,.{0 if scaled >= 30 else 1}f} {self.unit}"


def beside_the_peers(everyone: Sequence[Runner]) -> Iterator[Row]:
    medians(everyone, start_seconds, 1)
    starts = [medians([runner], start_seconds, STARTS)[0] for runner in everyone]
    yield Row("Submit to start, median", "ms", starts, 0.3, "pueue")
    idle, woken = [], []
    for _ in range(IDLE_ROUNDS):
        idle.append(measures.idle_cpu_seconds(everyone, IDLE_SECONDS))
        woken.append(medians(everyone, start_seconds, 1))
    after_idle = list(map(statistics.median, zip(*woken, strict=True)))
    yield Row(f"The same after {IDLE_SECONDS} s idle", "ms", after_idle, 0.3, "pueue")
    # The mean, since a timer that fires once a minute would hide behind a median.
    yield Row(f"Idle CPU in {IDLE_SECONDS} s", "ms", list(map(statistics.mean, zip(*idle, strict=True))), 0.5, "huey")
    for word, limit in (("status", 3), ("--help", 1)):
        times = iter(medians([each for each in everyone if each.command], _command_timer(word), 15))
        yield Row(f"`{word}`", "ms", [next(times) if each.command else None for each in everyone], limit, "supervisord")
    batches = [measures.batch_seconds(runner, JOBS) for runner in everyone]
    yield Row(f"{JOBS} jobs, {runners.SLOTS} at once", "s", batches, 0.75, "pueue")
    yield Row("Memory after them", "MiB", list(map(measures.resident_mebibytes, everyone)), 110)
    yield Row("Memory of one keeper", "MiB", [measures.keeper_mebibytes(everyone[0])], 12)


def _command_timer(word: str) -> Callable[[Runner], float]:
    return lambda runner: seconds_of(lambda: runner.command and runner.command(word))


def over_time(used: Installation) -> Iterator[Row]:
    runner = meerkat_runner(used)
    early = measures.resident_mebibytes(runner)
    while sum(used.counts().values()) < CARDS:
        measures.batch_seconds(runner, JOBS)
    late = measures.resident_mebibytes(runner)
    yield Row(f"Memory after {CARDS:,} cards", "MiB", [late], FLAT, f"after {JOBS}", early)
    measures.pad_ledger(used.root / "loop/state.db", RUNS)
    with meerkat_installation() as fresh, fresh.supervised():
        full, empty = medians([runner, meerkat_runner(fresh)], start_seconds, STARTS)
    yield Row(f"Start, with those cards and {RUNS:,} runs", "ms", [full], 1.5, "an empty board", empty)


def main() -> int:
    install_peers()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print(f"| Measure | {' | '.join(NAMES)} | Ratio | Target |\n{'|---' * 8}|", flush=True)
    rows = []

    def show(measured: Iterator[Row]) -> None:
        for row in measured:
            rows.append(row)
            print(row, flush=True)

    with meerkat_installation() as meerkat, meerkat.supervised():
        with ExitStack() as running:
            peers = (runners.pueue, runners.huey, runners.supervisord, runners.task_spooler)
            show(beside_the_peers([meerkat_runner(meerkat), *(running.enter_context(peer()) for peer in peers)]))
        show(over_time(meerkat))
    return int(any(row.result > row.limit for row in rows))


if __name__ == "__main__":
    sys.exit(main())
