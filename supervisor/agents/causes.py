"""Telling why a request failed from an HTTP status and the provider's words."""

import re
from collections.abc import Mapping

from supervisor.agents.events import Cause, Failure
from supervisor.agents.fields import clip, text

STATUS_IN_WORDS = re.compile(r"(?:^|status:? |error:? \(?)([45]\d\d)\b", re.IGNORECASE)
CAUSE_BY_STATUS = {
    401: Cause.LOGIN,
    402: Cause.CREDIT,
    403: Cause.LOGIN,
    408: Cause.PROVIDER,
    429: Cause.RATE_LIMIT,
} | dict.fromkeys(range(500, 600), Cause.PROVIDER)

# Providers send these as a 400 or a 429, so here the words outrank the status.
EXHAUSTED = {
    Cause.OVERFLOW: (
        r"prompt is too long|context.length.exceeded|maximum context length|exceeds? the (model's )?context window"
        r"|out of room in the model's context|input token count.{0,30} exceeds"
    ),
    Cause.LOGIN: r"API key not valid",
    Cause.USAGE_LIMIT: r"usage.limit|hit your [\w -]{0,30}limit|daily quota",
    Cause.CREDIT: r"credit balance|out of credits|billing.error|insufficient.quota|current quota|^quota exceeded",
}
WITHOUT_STATUS = {
    Cause.LOGIN: r"not logged in|/login|(log|sign) ?in again|authentication|unauthorized|no.credential|api.key",
    Cause.RATE_LIMIT: r"rate.limit|too many requests",
    Cause.PROVIDER: (
        r"overloaded|high demand|at capacity|server.error|connect|network|timed? ?out|fetch failed|socket"
        r"|terminated|stream ended|error sending request"
    ),
}


def diagnose(message: str, status: int | None = None, code: str = "") -> Failure:
    """``code`` is the CLI's own name for the error, where it gives one."""
    message = clip(message.strip()) or "The agent reported an error and gave no reason."
    if status is None and (found := STATUS_IN_WORDS.search(message)):
        status = int(found[1])
    words = f"{message} {code}"
    cause = _match(EXHAUSTED, words) or (CAUSE_BY_STATUS.get(status) if status else _match(WITHOUT_STATUS, words))
    return Failure(cause or Cause.OTHER, message)


def recognise(patterns: Mapping[Cause, str], output: str) -> Failure | None:
    """The last line of the output that fits one of the patterns. Warnings come first, the fatal error last."""
    for line in reversed(text(output).splitlines()):
        if cause := _match(patterns, line):
            return Failure(cause, clip(line.strip()))
    return None


def _match(patterns: Mapping[Cause, str], words: str) -> Cause | None:
    return next((cause for cause, pattern in patterns.items() if re.search(pattern, words, re.IGNORECASE)), None)
