"""The supervisor's log: logfmt in a rotated file, and short lines on standard error."""

import logging
import os
import shutil
import time
from collections.abc import MutableMapping
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import structlog

from loopstate.files import PRIVATE_FOLDER
from loopstate.timestamps import to_iso
from supervisor.cli.output.style import Line, Painted, in_colour_of
from supervisor.cli.output.terminal import live_line
from supervisor.foundation.config import Config
from supervisor.foundation.text import printable
from supervisor.foundation.vocabulary import Status

SERVICE_LOG_BYTES = 1024 * 1024
_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
_LEVEL_STYLES = {"debug": "dim", "warning": "yellow", "error": "red", "critical": "red"}


def rotate_service_log(file: Path) -> None:
    """Rotate the service manager's log of the supervisor's output, if it has grown too large.

    The file gets only what a failing supervisor prints, but a crash loop prints that again and again. It is copied and
    truncated, not renamed, because the service manager holds it open.
    """
    with suppress(OSError):
        if file.stat().st_size > SERVICE_LOG_BYTES:
            shutil.copyfile(file, f"{file}.1")
            os.truncate(file, 0)


def start_logging(config: Config, *, to_terminal: bool) -> None:
    """Send structlog's events to the log file and, if asked, to standard error, with secrets removed."""
    settings = config.board
    config.log_file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    file = RotatingFileHandler(
        config.log_file, maxBytes=settings.log_max_bytes, backupCount=settings.log_keep, encoding="utf-8", delay=True
    )
    # A full disk must not stop the loop, or fill the terminal with the logger's own tracebacks.
    logging.raiseExceptions = False
    logfmt = structlog.processors.LogfmtRenderer(key_order=["time", "level", "msg"], bool_as_flag=False)

    def write(logger: object, level: str, event: MutableMapping[str, Any]) -> Any:
        fields = {key: printable(config.redact(str(value))) for key, value in event.items() if value is not None}
        message = fields.pop("event")
        line = logfmt(logger, level, {"time": to_iso(time.time()), "level": level, "msg": message, **fields})
        file.handle(logging.makeLogRecord({"msg": line}))
        with suppress(OSError):
            if to_terminal:
                live_line.print_above(terminal_line(level, message, fields))
        raise structlog.DropEvent

    structlog.configure(
        processors=[structlog.processors.format_exc_info, write],
        wrapper_class=structlog.make_filtering_bound_logger(_LEVELS.get(settings.log_level, logging.CRITICAL)),
    )
    for warning in config.warnings:
        structlog.get_logger().warning(warning)


def terminal_line(level: str, message: str, fields: dict[str, str]) -> Line:
    """Format a log event for a person to read.

    An event about a card's change of status has the key ``status``, such as ``status="in_review"``. The message then
    takes that status's colour, and any other message takes the colour of its level.
    """
    fields = dict(fields)
    status = fields.pop("status") if fields.get("status") in tuple(Status) else None
    subject = fields.pop("card", None) or fields.pop("project", None)
    cause, exception = fields.pop("cause", None), fields.pop("exception", None)
    details = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in fields.items())
    pieces = (
        Painted(f"{time.strftime('%H:%M:%S')}  ", "dim"),
        subject and Painted(f"{subject}  ", "bold"),
        in_colour_of(status, message) if status else Painted(message, _LEVEL_STYLES.get(level)),
        details and Painted(f" ({details})", "dim"),
        cause and f": {cause}",
        exception and f"\n{exception}",
    )
    return tuple(filter(None, pieces))
