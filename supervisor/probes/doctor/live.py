"""One tiny real request, started and read as a run is."""

from collections.abc import Mapping, Sequence
from functools import reduce

from supervisor.agents.events import Failure
from supervisor.agents.kind import Kind
from supervisor.agents.reading import Reading, advance, events_of, verdict
from supervisor.loop.runs.timeouts import is_refused
from supervisor.probes.doctor import commands

PROMPT = "Meerkat is checking that you can be reached. Use no tools, and answer with the one word OK.\n"
TIMEOUT = 90


async def try_request(kind: Kind, argv: Sequence[str], env: Mapping[str, str], folder: str) -> Failure | None:
    def read(stream: str) -> Reading:
        events = (event for line in stream.encode().split(b"\n") for event in events_of(kind, line))
        return reduce(advance, events, Reading())

    def is_enough(stream: str) -> bool:
        """A CLI may go on retrying a refused login for minutes."""
        return is_refused(read(stream))

    done = await commands.run(argv, env, folder, TIMEOUT, stdin=PROMPT, is_enough=is_enough)
    return verdict(kind, read(done.stdout), done.exit_code, done.stderr)
