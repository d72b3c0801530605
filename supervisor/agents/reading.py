"""Reading a run's stream: lines become events, events advance a small state, and the state gives the verdict."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import assert_never

from supervisor.agents import events, fields
from supervisor.agents.events import Cause, Event, Failure, Usage
from supervisor.agents.kind import Kind, SessionFile
from supervisor.foundation.vocabulary import Json

MAX_REMEMBERED = 32
STDERR_LINES = 10
NO_ANSWER = Failure(Cause.OTHER, "The agent stopped without a final answer.")


@dataclass(frozen=True)
class Reading:
    """All that the stream has shown so far, so that reading can go on from any line."""

    before: Usage = field(default_factory=Usage)  # what earlier runs of the conversation used
    conversation: str | None = None
    finished: bool = False
    failure: Failure | None = None
    retrying: Failure | None = None
    open_tools: tuple[str, ...] = ()  # call ids
    denied: tuple[str, ...] = ()  # tool names
    final_text: str = ""
    last_attempt: Failure | None = NO_ANSWER  # the outcome if the CLI settled now; None is success
    billed: Usage = field(default_factory=Usage)
    unbilled: Usage = field(default_factory=Usage)
    unpriced: dict[str, Usage] = field(default_factory=dict)  # by model, the part of the usage with no price yet
    requests: dict[str, tuple[str, Usage]] = field(default_factory=dict)  # by message id, its model and usage so far
    model: str = ""  # the latest
    on_subscription: bool = False
    sessions_folder: str = ""
    session_path: str = ""
    session_offset: int = 0
    has_used_tool: bool = False  # with success
    cannot_run: Failure | None = None
    retries: int = 0  # notices in a row with the cause of ``retrying``

    @property
    def usage(self) -> Usage:
        """With the CLI's own dollars alone."""
        return self.billed + self.unbilled

    def to_json(self) -> Json:
        requests = {key: [model, *vars(usage).values()] for key, (model, usage) in self.requests.items()}
        values = asdict(self) | {"requests": requests}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}

    @classmethod
    def from_json(cls, stored: Json) -> "Reading":
        values: Json = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
        for key in ("before", "billed", "unbilled"):
            values[key] = Usage(**stored.get(key, {}))
        values["unpriced"] = {model: Usage(**usage) for model, usage in stored.get("unpriced", {}).items()}
        values["requests"] = {key: (model, Usage(*used)) for key, (model, *used) in stored.get("requests", {}).items()}
        for key in ("failure", "retrying", "last_attempt", "cannot_run"):
            if failure := stored.get(key):
                values[key] = Failure(Cause(failure["cause"]), failure["message"], failure["resets_at"])
        return cls(**{key: value for key, value in values.items() if key in cls.__dataclass_fields__})


def events_of(source: Kind | SessionFile, line: bytes) -> list[Event]:
    try:
        record = json.loads(line.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return []
    try:
        return list(source.parse(fields.mapping(record)))
    except RecursionError:
        return []


def advance(reading: Reading, event: Event) -> Reading:
    match event:
        case events.Opened(conversation):
            return replace(reading, conversation=conversation or reading.conversation)
        case events.TurnBegan():
            return _at_work(reading)
        case events.Said(text):
            return replace(_at_work(reading), retrying=None, final_text=fields.clip(text))
        case events.ToolStarted(call_id):
            return replace(_at_work(reading), retrying=None, open_tools=_remember(reading.open_tools, call_id))
        case events.ToolEnded(call_id, _, failed):
            open_tools = tuple(each for each in reading.open_tools if each != call_id)
            return replace(reading, open_tools=open_tools, has_used_tool=reading.has_used_tool or not failed)
        case events.CannotRun(failure):
            return replace(reading, cannot_run=failure)
        case events.ToolDenied(name):
            return replace(reading, denied=_remember(reading.denied, name))
        case events.Retrying(failure):
            is_repeat = reading.retrying is not None and reading.retrying.cause == failure.cause
            return replace(reading, retrying=failure, retries=reading.retries + 1 if is_repeat else 1)
        case events.Attempted(failure):
            return replace(reading, last_attempt=failure)
        case events.Settled():
            return _ended(reading, reading.last_attempt)
        case events.Finished(text):
            return replace(_ended(reading, None), final_text=fields.clip(text) or reading.final_text)
        case events.Failed(failure):
            return _ended(reading, failure)
        case events.Used():
            return _used(reading, event)
        case events.Billed(usage, model):
            billed, unpriced = reading.billed + usage, {} if usage.cost_usd else reading.unpriced
            if model is not None:
                reading, unpriced = replace(reading, model=model), {} if billed.cost_usd else {model: billed}
            return replace(reading, billed=billed, unbilled=Usage(), unpriced=unpriced, requests={})
        case events.Charged(usd):
            earlier = reading.before.cost_usd or 0
            earlier *= usd >= earlier  # a lower sum has begun anew, and stays so
            billed = replace(reading.billed, cost_usd=round(usd - earlier, 10) or None)
            return replace(
                reading, before=replace(reading.before, cost_usd=earlier or None), billed=billed, unpriced={}
            )
        case events.Totalled(usage, model):
            # The stream and the session file report the same total, in either order, and only one names the model.
            billed, model = reading.billed + (usage - reading.before - reading.billed), model or reading.model
            return replace(reading, billed=billed, unpriced={model: billed}, model=model)
        case events.Covered(on_subscription):
            return replace(reading, on_subscription=on_subscription)
        case _:
            assert_never(event)


def verdict(kind: Kind, reading: Reading, exit_code: int | None, stderr: str) -> Failure | None:
    """Why the run failed, or None if its stream showed success.

    The exit code decides nothing: CLIs exit 0 after errors, and one that lingers after its result is ended by us.
    """
    if reading.finished:
        return None
    unsettled = None if reading.last_attempt == NO_ANSWER else reading.last_attempt
    if failure := reading.failure or reading.retrying or kind.explain(stderr) or unsettled:
        return failure
    if exit_code is None:
        ending = "ended"
    else:
        ending = f"was ended by signal {-exit_code}" if exit_code < 0 else f"exited with code {exit_code}"
    last_words = fields.text(stderr).strip().splitlines()[-STDERR_LINES:]
    return Failure(Cause.OTHER, fields.clip("\n".join([f"{kind.name} {ending} without a result.", *last_words])))


def _used(reading: Reading, event: events.Used) -> Reading:
    model, counted = reading.requests.get(event.message_id, (event.model or reading.model, Usage()))
    more = event.usage - counted
    if more == Usage():
        return reading
    requests, unpriced = reading.requests, reading.unpriced
    if event.message_id:
        requests = dict([*(requests | {event.message_id: (model, counted + more)}).items()][-MAX_REMEMBERED:])
    if more.cost_usd is None and (model in unpriced or len(unpriced) < MAX_REMEMBERED):
        unpriced = unpriced | {model: unpriced.get(model, Usage()) + more}
    unbilled = reading.unbilled + more
    return replace(reading, unbilled=unbilled, unpriced=unpriced, requests=requests, model=model, retrying=None)


def _at_work(reading: Reading) -> Reading:
    return replace(reading, finished=False, failure=None, last_attempt=NO_ANSWER)


def _ended(reading: Reading, failure: Failure | None) -> Reading:
    notice, failure = reading.retrying, failure or (None if reading.has_used_tool else reading.cannot_run)
    # The time at which a usage limit lifts comes in a notice ahead of the failure.
    if failure and notice and notice.resets_at and failure.cause in (Cause.USAGE_LIMIT, Cause.RATE_LIMIT, Cause.OTHER):
        failure = replace(notice, message=failure.message)
    return replace(reading, finished=failure is None, failure=failure, retrying=None, open_tools=())


def _remember(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return (*names, name)[-MAX_REMEMBERED:] if name and name not in names else names
