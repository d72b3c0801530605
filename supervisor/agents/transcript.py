"""Events as a person reads them in a log."""

import re

from supervisor.agents import events
from supervisor.agents.events import Event, Failure
from supervisor.agents.fields import clip

OUTPUT_LINES = 5
LINE_WIDTH = 200
# A command's output must not be able to drive the reader's terminal. `printable` would mark each bell and backspace.
CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def describe(event: Event) -> str | None:
    return CONTROLS.sub("", _words(event)).rstrip() or None


def _words(event: Event) -> str:
    match event:
        case events.Said(text):
            return clip(text.strip())
        case events.ToolStarted(_, name, summary) if name:
            return f"> {name}: {clip(' '.join(summary.split()), LINE_WIDTH)}"
        case events.ToolEnded(_, output, failed):
            lines = output.strip("\n").splitlines()
            shown = [clip(line, LINE_WIDTH) for line in lines[:OUTPUT_LINES]]
            if len(lines) > OUTPUT_LINES:
                shown.append(f"… {len(lines) - OUTPUT_LINES} more")
            if failed:
                shown.append("(failed)")
            return "\n".join(f"    {line}" for line in shown)
        case events.ToolDenied(name):
            return f"! denied: {name}"
        case events.Retrying(failure):
            return _trouble("retrying", failure)
        case events.Attempted(Failure() as failure):
            return _trouble("error", failure)
        case events.Failed(failure):
            return _trouble("failed", failure)
        case _:
            return ""


def _trouble(label: str, failure: Failure) -> str:
    return f"! {label} ({failure.cause.replace('_', ' ')}): {failure.message}"
