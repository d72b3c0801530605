"""One measurement each, the same for every runner."""

import os
import random
import sqlite3
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import psutil

from benchmarks.faults.scratch import command_of, processes_under
from benchmarks.installation import seconds_of, wait_until
from benchmarks.peers.runners import Runner

# Long enough for a runner's bookkeeping, and random, so that no start is in step with a runner's timer.
PAUSE = (0.15, 0.45)


def start_seconds(runner: Runner) -> float:
    """From just before the submission until the script writes to a pipe."""
    pipe = runner.home / "started"
    if not pipe.exists():
        os.mkfifo(pipe)
    seconds = seconds_of(lambda: (runner.submit(f"echo > {pipe}"), pipe.read_bytes()))
    time.sleep(random.uniform(*PAUSE))
    return seconds


def medians(runners: Sequence[Runner], measure: Callable[[Runner], float], rounds: int) -> list[float]:
    """The runners take turns, so that a slow minute of the machine falls on all alike."""
    taken = [[measure(runner) for runner in runners] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*taken, strict=True)]


def batch_seconds(runner: Runner, jobs: int) -> float:
    """From the first submission until every script has run and the runner has recorded it."""
    tally = runner.home / "tally"
    tally.write_bytes(b"")
    began = time.perf_counter()
    for _ in range(jobs):
        runner.submit(f"echo >> {tally}")
    wait_until(lambda: tally.stat().st_size >= jobs and runner.is_drained())
    assert tally.stat().st_size == jobs, f"{runner.name} ran a job twice"
    return time.perf_counter() - began


def processes_of(runner: Runner) -> list[psutil.Process]:
    return [process for process in processes_under(runner.home) if process.pid != runner.client_pid]


def cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    """From the scheduler, which counts nanoseconds where ``times`` counts hundredths of a second."""
    total = 0
    for file in (file for process in processes for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat")):
        with suppress(OSError):
            total += int(file.read_text().split()[0])
    return total / 1e9


def idle_cpu_seconds(runners: Sequence[Runner], seconds: float) -> list[float]:
    processes = [processes_of(runner) for runner in runners]
    before = list(map(cpu_seconds, processes))
    time.sleep(seconds)
    return [cpu_seconds(own) - earlier for own, earlier in zip(processes, before, strict=True)]


def is_keeper(process: psutil.Process) -> bool:
    return "keeper" in command_of(process)


def mebibytes(processes: Sequence[psutil.Process]) -> float:
    return float(sum(process.memory_info().rss for process in processes) / 2**20)


def resident_mebibytes(runner: Runner) -> float:
    return mebibytes([process for process in processes_of(runner) if not is_keeper(process)])


def keeper_mebibytes(meerkat: Runner) -> float:
    """The largest, while a script runs."""
    pipe = meerkat.home / "held"
    os.mkfifo(pipe)
    meerkat.submit(f"cat {pipe}")
    with pipe.open("w"):
        return max(mebibytes([process]) for process in processes_of(meerkat) if is_keeper(process))


def pad_ledger(database: Path, runs: int) -> None:
    """Copy the runs that are there, each time a day earlier, until there are this many."""
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        db.execute("CREATE TEMP TABLE copy AS SELECT * FROM runs")
        while db.execute("SELECT count(*) FROM runs").fetchone()[0] < runs:
            db.execute("UPDATE copy SET id = id || '.', started_at = started_at - 86400, ended_at = ended_at - 86400")
            db.execute("INSERT INTO runs SELECT * FROM copy")
