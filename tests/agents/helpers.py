"""Reading streams, recorded or live, the way the loop does."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from supervisor.agents.events import Failure, Usage
from supervisor.agents.kind import Launch
from supervisor.agents.prices import Prices
from supervisor.agents.reading import Reading, advance, events_of, verdict
from supervisor.agents.registry import KINDS

STREAMS = Path(__file__).parent / "streams"
STREAM_NAMES = sorted(path.stem for path in STREAMS.glob("*.jsonl"))


def recorded(name):
    """The kind and the lines of a stream that a real CLI wrote."""
    return KINDS[name.partition("-")[0]], (STREAMS / f"{name}.jsonl").read_bytes().splitlines()


def read(kind, lines, reading=None):
    lines = (line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
    return reduce(advance, (event for line in lines for event in events_of(kind, line)), reading or Reading())


def usage_of(requests, kind):
    """What that many answers of the mock model come to."""
    cost = None if kind.name == "codex" else round(0.00381 * requests, 10)
    return Usage(1000 * requests, 200 * requests, 50 * requests, cost or None)


def cost_of(reading):
    """The CLI's dollars, and the table's for the rest."""
    estimates = (Usage(cost_usd=Prices().estimate(*each)) for each in reading.unpriced.items())
    return sum(estimates, reading.usage).cost_usd


@dataclass(frozen=True)
class Outcome:
    reading: Reading
    failure: Failure | None
    exit_code: int
    stdout: bytes


def start(kind, prompt, cwd=None, opening="Work on this card.", **launch):
    cwd = cwd or Path.cwd()
    argv = kind.argv(Launch([kind.name], cwd, **launch))
    read_end, write_end = os.pipe()
    os.write(write_end, f"{opening}\n{prompt}\n".encode())
    os.close(write_end)
    with open(read_end) as stdin:
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(argv, cwd=cwd, env={**os.environ, **kind.env}, **pipes)


def finish(kind, process, before=None):
    stdout, stderr = process.communicate(timeout=120)
    reading = read(kind, stdout.split(b"\n"), Reading(before=before or Usage()))
    return Outcome(reading, verdict(kind, reading, process.returncode, stderr.decode()), process.returncode, stdout)


def run(kind, prompt, cwd=None, before=None, **launch):
    return finish(kind, start(kind, prompt, cwd, **launch), before)
