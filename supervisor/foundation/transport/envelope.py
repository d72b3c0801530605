"""The ``{"ok": …}`` wrapper around every answer of a board."""

import json

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.errors import BoardDenied, BoardError, BoardUnavailable
from supervisor.foundation.vocabulary import Json


def success(data: Json) -> Json:
    return {"ok": True, "data": data}


def failure(error: MeerkatError) -> Json:
    return {"ok": False, "error": error.payload()}


def unwrap(url: str, http: int, body: bytes) -> Json:
    """Return an answer's data, or raise the error that it describes."""
    try:
        envelope = json.loads(body)
        if b"\\ud" in body.lower():
            # JavaScript lets half of a surrogate pair into a string. No file or database of ours can hold one.
            envelope = json.loads(json.dumps(envelope, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        envelope = None
    match envelope:
        case {"ok": True, "data": dict(data)} if http == 200:
            return data
        case {"ok": False, "error": {"code": str()} as error}:
            raise _rebuild(url, http, dict(error))
    what = "a web page" if body.lstrip().startswith(b"<") else "something that is no board's answer"
    raise BoardUnavailable(
        f"{url} answered HTTP {http} with {what}. Check that TASKD_URL names the board, and any proxy before it."
    )


def _rebuild(url: str, http: int, error: Json) -> MeerkatError:
    code, message = error["code"], str(error.get("message") or error["code"])
    details, hint = (value if isinstance(value := error.get(key), dict) else None for key in ("details", "hint"))
    if http in (401, 403):
        reason = (details or {}).get("reason") or message
        return BoardDenied(
            f"The board at {url} denied access (HTTP {http}, {reason}). "
            "Give its token with TASKD_TOKEN, TASKD_TOKEN_FILE or --token.",
            code=code,
        )
    # A corrupt claim is one card's fault, although it comes as a 500.
    if http >= 500 and code != "EXECUTION_STATE_CORRUPT":
        return BoardUnavailable(f"The board at {url} failed (HTTP {http}, {code}): {message}", code=code)
    return BoardError(code, message, http, details, hint)
