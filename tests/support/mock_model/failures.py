"""The failures that a script can ask for, and how each API words them."""

from __future__ import annotations

import time
from dataclasses import dataclass

from tests.support.mock_model.script import Json

DEFAULT_RESET_S = 3600

# Failure kind -> (status, error type, message).
ANTHROPIC_ERRORS = {
    "400": (400, "invalid_request_error", "The request is not valid."),
    "401": (401, "authentication_error", "invalid x-api-key"),
    "429": (429, "rate_limit_error", "This request would exceed your rate limit."),
    "500": (500, "api_error", "Internal server error"),
    "529": (529, "overloaded_error", "Overloaded"),
    "limit": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
    "quota": (400, "invalid_request_error", "Your credit balance is too low to access the API."),
    "overflow": (400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"),
}
OPENAI_ERRORS = {
    "400": (400, "invalid_request_error", "The request is not valid."),
    "401": (401, "invalid_api_key", "Incorrect API key provided."),
    "429": (429, "rate_limit_exceeded", "Rate limit reached for requests."),
    "500": (500, "server_error", "The server had an error."),
    "529": (503, "server_is_overloaded", "The server is overloaded."),
    "limit": (429, "usage_limit_reached", "The usage limit has been reached"),
    "quota": (429, "insufficient_quota", "You exceeded your current quota."),
    "overflow": (400, "context_length_exceeded", "Your input exceeds the context window of this model."),
}
GEMINI_ERRORS = {
    "401": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    "429": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
    "limit": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
}
STREAM_FAILURES = ("hang", "stall", "drop")


@dataclass(frozen=True)
class Failure:
    kind: str
    times: int | None = None
    retry_after: int | None = None

    @classmethod
    def parse(cls, spec: str) -> Failure:
        kind, *words = spec.split() or [""]
        if kind not in ANTHROPIC_ERRORS and kind not in STREAM_FAILURES:
            raise ValueError(f"unknown failure kind {kind!r}")
        options: dict[str, int] = {}
        for word in words:
            name, _, value = word.partition("=")
            if name not in ("times", "retry-after") or not value.isdecimal():
                raise ValueError(f"bad failure option {word!r}")
            options[name] = int(value)
        return cls(kind, options.get("times"), options.get("retry-after"))


def error_response(api: str, failure: Failure) -> tuple[int, Json, dict[str, str]]:
    """Return the status, body and headers for an HTTP-level failure."""
    headers = {} if failure.retry_after is None else {"retry-after": str(failure.retry_after)}
    resets_at = int(time.time()) + (failure.retry_after or DEFAULT_RESET_S)
    if api == "messages":
        status, kind, text = ANTHROPIC_ERRORS[failure.kind]
        if failure.kind == "limit":
            headers["anthropic-ratelimit-unified-status"] = "rejected"
            headers["anthropic-ratelimit-unified-representative-claim"] = "five_hour"
            headers["anthropic-ratelimit-unified-reset"] = str(resets_at)
        return status, {"type": "error", "error": {"type": kind, "message": text}}, headers
    if api == "gemini":
        status, kind, text = GEMINI_ERRORS[failure.kind]
        daily = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
        details = [daily] if failure.kind == "limit" else []
        return status, {"error": {"code": status, "status": kind, "message": text, "details": details}}, {}
    status, kind, text = OPENAI_ERRORS[failure.kind]
    error: Json = {"type": kind, "code": kind, "message": text}
    if failure.kind == "limit":
        error.update(plan_type="plus", resets_at=resets_at)
    return status, {"error": error}, headers
