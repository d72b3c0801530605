"""Errors that a user should read, and the exit codes that go with them."""

from typing import Any

EXIT_OK = 0
EXIT_FAILURE = 1
EXIT_USAGE = 2


class MeerkatError(Exception):
    """Its message says what happened, to which thing, and what to do next."""

    code = "FAILED"
    exit_code = EXIT_FAILURE

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code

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
