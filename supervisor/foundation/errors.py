"""Errors that a user should read, and the exit codes that go with them."""

from typing import Any

EXIT_OK = 0
EXIT_FAILURE = 1
EXIT_USAGE = 2


class MeerkatError(Exception):
    """An error whose message says what happened, to which thing, and what to do next.

    ``remedy`` is the command that fixes it, where there is one, so that no caller has to look for it in the message.
    """

    code = "FAILED"
    exit_code = EXIT_FAILURE
    remedy: str | None = None

    def __init__(self, message: str, *, code: str | None = None, remedy: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.remedy = remedy

    def payload(self) -> dict[str, Any]:
        """The ``error`` half of an envelope."""
        return {"code": self.code, "message": self.message, "details": {}, "hint": None}

    def render(self) -> str:
        return self.message


class UsageError(MeerkatError):
    code = "CLI_USAGE"
    exit_code = EXIT_USAGE


class ConfigError(MeerkatError):
    code = "CONFIG_FILE_INVALID"
