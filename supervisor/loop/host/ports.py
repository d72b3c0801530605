"""Each job has ports of its own, so that two cards' test servers never meet."""

import random
import socket
from collections.abc import Collection, Iterable
from dataclasses import replace

from loopstate.lifecycle.record import JobRecord

PORTS_PER_JOB = 10
# Below the range from which systems hand out ports by themselves.
_BLOCKS = range(20_000, 32_000, PORTS_PER_JOB)
_TRIES = 50


def free_block(taken: Collection[int | None]) -> int | None:
    """The first port of a free block. The block is drawn at random, since another supervisor may be choosing too."""
    candidates = (first for first in random.choices(_BLOCKS, k=_TRIES) if first not in taken)
    return next((first for first in candidates if all(map(_is_free, range(first, first + PORTS_PER_JOB)))), None)


def _is_free(port: int) -> bool:
    try:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


def with_ports(job: JobRecord, active: Iterable[JobRecord]) -> JobRecord:
    """The job with a block of ports that no other active job has."""
    return replace(job, first_port=job.first_port or free_block([other.first_port for other in active]))
