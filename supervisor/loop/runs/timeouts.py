"""When an agent's silence has gone on too long. What it was last doing decides how long that is."""

from supervisor.agents.events import Cause
from supervisor.agents.reading import Reading
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.text import duration
from supervisor.keeper.client import Stop
from supervisor.loop.limits.holds import HOLDING_CAUSES

FAILURE_GRACE = 1.0  # enough for a CLI that has failed to exit by itself
LOGIN_REFUSALS = 3
REFUSAL_GRACE = 3.0  # enough to renew a login, where a CLI would go on retrying for minutes


def is_refused(reading: Reading) -> bool:
    """One refusal of a login proves nothing: the CLI may have renewed it, and be waiting for a slow answer."""
    cause = reading.retrying and reading.retrying.cause
    return cause in HOLDING_CAUSES and (cause != Cause.LOGIN or reading.retries >= LOGIN_REFUSALS)


def has_final_result(reading: Reading) -> bool:
    """Whether the stream has said how the run ends. From then on, more output is no sign of work."""
    return reading.finished or reading.failure is not None or is_refused(reading)


def silence_limit(reading: Reading, has_output: bool, settings: LoopSettings) -> tuple[float, Stop]:
    """How long the run may stay as it is, and why we would then stop it."""
    if reading.finished:
        return settings.result_grace, Stop.LINGERED
    if reading.failure:
        return min(FAILURE_GRACE, settings.result_grace), Stop.LINGERED
    if is_refused(reading):
        return min(REFUSAL_GRACE, settings.result_grace), Stop.LINGERED
    if reading.open_tools:
        return settings.tool_timeout, Stop.TOOL
    if not has_output:
        return min(settings.startup_timeout, settings.idle_timeout), Stop.NO_START
    return settings.idle_timeout, Stop.IDLE


def describe_timeout(stopped_for: str | None, is_work: bool, settings: LoopSettings) -> str | None:
    """Which limit the run went over, or None if it was not stopped for taking too long."""
    whole = ("SESSION_TURN_TIMEOUT", settings.session_turn_timeout)
    limits: dict[str | None, tuple[str, str, float]] = {
        Stop.DEADLINE: ("was still running after", *(whole if is_work else ("CHECK_TIMEOUT", settings.check_timeout))),
        Stop.NO_START: ("printed nothing for", "STARTUP_TIMEOUT", min(settings.startup_timeout, settings.idle_timeout)),
        Stop.IDLE: ("was silent for", "IDLE_TIMEOUT", settings.idle_timeout),
        Stop.TOOL: ("was silent in a tool call for", "TOOL_TIMEOUT", settings.tool_timeout),
    }
    if stopped_for not in limits:
        return None
    what, key, seconds = limits[stopped_for]
    return f"timed out: it {what} {duration(seconds)} ({key})"
