"""What an agent's run has used so far, and what that costs."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from loopstate.ledger import Run
from loopstate.lifecycle.record import JobRecord
from loopstate.runfolder import RunFolder
from supervisor.agents.events import Cause, Usage
from supervisor.agents.kind import Kind
from supervisor.agents.prices import Prices, read_prices
from supervisor.agents.reading import Reading, advance, events_of
from supervisor.agents.registry import FORMATS, format_of
from supervisor.agents.resets import reset_time
from supervisor.agents.session_file import read_session_file
from supervisor.foundation.config import Config
from supervisor.foundation.errors import ConfigError
from supervisor.loop.host.environment import run_environment
from supervisor.loop.host.paths import working_directory

SESSION_FILE_POLL = 0.2  # well below the time that a model takes to answer


def opening_reading(config: Config, job: JobRecord, earlier: Sequence[Run], moved: Mapping[Path, Path]) -> str:
    """The stream reader's first state, which has what the conversation has used so far.

    Some CLIs report the whole conversation's use, of which a resumed run must count only its own part. ``moved`` says
    where a sandbox keeps the agent's folders.
    """
    before = Usage()
    for run in earlier:
        if job.conversation.id and run.conversation == job.conversation.id:
            before += Usage(run.input_tokens, run.cached_tokens, run.output_tokens, reading_of(run).billed.cost_usd)
    reading = Reading(before=before)
    if (kind := FORMATS[format_of(config, job.spec.agent.kind)]).session_file:
        # Kept with the run, since the supervisor that reads on may have another environment.
        folder = working_directory(job) / kind.session_file.folder(run_environment(config, job, is_agent=True))
        reading = replace(reading, sessions_folder=str(moved.get(folder, folder)))
    return json.dumps(reading.to_json())


def parser_of(run: Run) -> Kind:
    kind = FORMATS[run.stream_format or run.kind]
    return kind if kind.name == run.kind else replace(kind, name=run.kind)


def reading_of(run: Run) -> Reading:
    return Reading.from_json(json.loads(run.reading or "{}"))


def poll_interval(run: Run) -> float | None:
    """How often to read on although the run prints nothing."""
    return SESSION_FILE_POLL if run.is_agent and parser_of(run).session_file else None


def read_on(config: Config, run: Run, folder: RunFolder, ended: bool) -> tuple[Run, Reading]:
    kind, reading, offset = parser_of(run), reading_of(run), run.read_offset
    for line, offset in folder.lines(run.read_offset, ended=ended):  # noqa: B007 - the last offset is the result
        if isinstance(line, bytes):
            for event in events_of(kind, os.fsencode(config.redact(os.fsdecode(line)))):
                reading = advance(reading, event)
    if kind.session_file:
        reading = read_session_file(kind.session_file, reading)
    reading = _with_reset_time(reading, folder)
    estimate = _estimate(config, reading)
    return replace(
        run,
        **vars(reading.usage + estimate),
        model=reading.model or None,
        is_estimate=estimate.cost_usd is not None,
        is_notional=reading.on_subscription,
        conversation=reading.conversation,
        read_offset=offset,
        reading=json.dumps(reading.to_json()),
    ), reading


def _estimate(config: Config, reading: Reading) -> Usage:
    try:
        prices = read_prices(config.prices_file) if reading.unpriced else Prices()
    except ConfigError:  # a slip in that file must not blind the caps
        prices = Prices()
    return sum((Usage(cost_usd=prices.estimate(*each)) for each in reading.unpriced.items()), Usage())


def _with_reset_time(reading: Reading, folder: RunFolder) -> Reading:
    failure = reading.failure
    if not failure or failure.resets_at or failure.cause not in (Cause.USAGE_LIMIT, Cause.RATE_LIMIT):
        return reading
    # The run may have ended hours ago, with no supervisor there to read it.
    exit = folder.exit()
    said_at = exit.ended_at if exit else time.time()
    return replace(reading, failure=replace(failure, resets_at=reset_time(failure.message, said_at)))
