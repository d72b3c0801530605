"""How soon a script card starts, and what the idle supervisor and board take.

    .venv/bin/python benchmarks/latency.py

A card's start is timed from just before its POST to the board until its script runs. The peer, measured in the same
run, is the least that any runner written in Python pays: one bare interpreter, which starts the same script.
"""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import psutil

MEERKAT = [sys.executable, "-I", "-m", "supervisor"]
BARE = [sys.executable, "-I", "-S", "-c"]
CARDS = 40
IDLE_SECONDS = 10
START_TARGET_MS = 150
MEMORY_TARGET_MIB = 110


def time_start(pipe: Path, submit: Callable[[str], object]) -> float:
    began = time.perf_counter()
    submit(f"echo > {pipe}")
    pipe.read_bytes()
    return 1000 * (time.perf_counter() - began)


def mebibytes(*pids: int) -> float:
    return sum(psutil.Process(pid).memory_info().rss for pid in pids) / 2**20


def cpu_seconds(*pids: int) -> float:
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)


def measure_peer(pipe: Path) -> tuple[list[float], float]:
    starter = [*BARE, "import os, sys; os.execv('/bin/sh', ['sh', '-c', sys.argv[1]])"]
    children: list[subprocess.Popen[bytes]] = []
    starts = [
        time_start(pipe, lambda script: children.append(subprocess.Popen([*starter, script]))) for _ in range(CARDS)
    ]
    for child in children:
        child.wait()
    with subprocess.Popen([*BARE, "print(flush=True); input()"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as idle:
        assert idle.stdout
        idle.stdout.readline()
        memory = mebibytes(idle.pid)
        idle.communicate(b"\n")
    return starts, memory


def measure_meerkat(home: Path, pipe: Path) -> tuple[list[float], float, float]:
    env = {"HOME": str(home), "PATH": os.defpath, "TASKD_PORT": "0"}
    (home / "work").mkdir()
    try:
        subprocess.run([*MEERKAT, "project", "add", home / "work"], env=env, check=True, capture_output=True)
        supervisor = subprocess.Popen([*MEERKAT, "run"], env=env, stderr=subprocess.DEVNULL)
        pointer = json.loads((home / ".meerkat-taskpanel/.data/runtime.json").read_text())
        headers = {"Authorization": f"Bearer {Path(pointer['tokenFile']).read_text().strip()}"}
        starts = []
        with httpx.Client(base_url=f"{pointer['url']}/api/v1", headers=headers, trust_env=False) as board:
            card = {"project_id": "work", "title": "Start"}
            # The first card also waits for the supervisor to come up, so it is left out.
            for _ in range(CARDS + 1):
                starts.append(
                    time_start(pipe, lambda script: board.post("/tasks", json={**card, "meta": {"run": script}}))
                )
                while board.get("/tasks", params={"status": "in_progress"}).json()["data"]["tasks"]:
                    time.sleep(0.02)
                time.sleep(0.1)
        pids = supervisor.pid, pointer["pid"]
        time.sleep(2)
        before = cpu_seconds(*pids)
        time.sleep(IDLE_SECONDS)
        return starts[1:], mebibytes(*pids), cpu_seconds(*pids) - before
    finally:
        for ending in (["stop"], ["board", "stop"]):
            subprocess.run([*MEERKAT, *ending], env=env, check=False, capture_output=True)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        pipe = Path(scratch, "started")
        os.mkfifo(pipe)
        peer_starts, peer_memory = measure_peer(pipe)
        starts, memory, idle_cpu = measure_meerkat(Path(scratch), pipe)
    median, peer_median = statistics.median(starts), statistics.median(peer_starts)
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(
        f"start, median of {CARDS}   {median:5.0f} ms    {median / peer_median:.1f} x the peer's {peer_median:.0f} ms"
    )
    print(f"start, slowest        {max(starts):5.0f} ms    target {START_TARGET_MS}")
    print(f"idle memory (RSS)     {memory:5.0f} MiB   {memory / peer_memory:.1f} x the peer's {peer_memory:.0f} MiB")
    print(f"idle CPU in {IDLE_SECONDS} s      {idle_cpu:5.2f} s")
    return 0 if median <= START_TARGET_MS and memory <= MEMORY_TARGET_MIB else 1


if __name__ == "__main__":
    sys.exit(main())
