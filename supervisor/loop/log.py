"""The loop's logger. It imports structlog when it is first used, since views import the loop and never log."""

from functools import cache
from typing import Any


@cache
def _logger() -> Any:
    import structlog

    return structlog.get_logger()


class _Logger:
    def __getattr__(self, name: str) -> Any:
        return getattr(_logger(), name)


log = _Logger()
