"""What an agent's run has used so far, and what that costs."""

import json
from collections.abc import Sequence
from dataclasses import replace

from loopstate.job import Job
from loopstate.ledger import Run
from loopstate.runfolder import RunFolder
from supervisor.agents.events import Usage
from supervisor.agents.reading import Reading, advance, events_of
from supervisor.agents.registry import KINDS
from supervisor.foundation.config import Config


def opening_reading(config: Config, job: Job, earlier: Sequence[Run]) -> str:
    """Some CLIs report the whole conversation's use, of which a resumed run must count only its own part."""
    before = Usage()
    for run in earlier:
        if job.conversation and run.conversation == job.conversation:
            before += Usage(run.input_tokens, run.cached_tokens, run.output_tokens, run.cost_usd)
    return json.dumps(Reading(before=before).to_json())


def reading_of(run: Run) -> Reading:
    return Reading.from_json(json.loads(run.reading or "{}"))


def poll_interval(run: Run) -> float | None:
    """How often to read on although the run prints nothing."""
    return None


def read_on(config: Config, run: Run, folder: RunFolder, ended: bool) -> tuple[Run, Reading]:
    reading, offset = reading_of(run), run.read_offset
    for line, offset in folder.lines(run.read_offset, ended=ended):  # noqa: B007 - the last offset is the result
        if isinstance(line, bytes):
            for secret in config.secrets:
                line = line.replace(secret.encode(errors="replace"), b"<secret>")
            for event in events_of(KINDS[run.kind], line):
                reading = advance(reading, event)
    run = replace(run, reading=json.dumps(reading.to_json()), conversation=reading.conversation, read_offset=offset)
    return replace(run, **vars(reading.usage)), reading
