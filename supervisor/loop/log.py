"""The loop's logger. It imports structlog when it is first used, since views import the loop and never log."""

from typing import Any


class _Logger:
    def __getattr__(self, name: str) -> Any:
        import structlog

        return getattr(structlog.get_logger(), name)


log = _Logger()
